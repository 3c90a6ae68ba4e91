- cluster: default/demo
  role: infrastructure cluster
  sets:
    spec:
      template:
        spec:
          apiServerLoadBalancer:
            allowedCIDRs:
            - 192.0.2.0/24
            enabled: true
            monitor:
              delay: 10
            subnets:
            - filter:
                name: api
          apiServerPort: 443
