- cluster: default/demo
  role: infrastructure cluster
  sets:
    spec:
      template:
        spec:
          apiServer:
            managedLoadBalancer:
              allowedCIDRs:
              - 192.0.2.0/24
              enabled: true
              monitor:
                delay: 10
              subnets:
              - filter:
                  name: api
            port: 443
