- cluster: default/demo
  role: infrastructure cluster
  sets:
    spec:
      template:
        spec:
          apiServer:
            enableFloatingIP: true
            floatingIP: 203.0.113.7
