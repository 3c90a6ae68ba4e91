- cluster: default/demo
  role: infrastructure cluster
  sets:
    spec:
      template:
        spec:
          apiServer:
            enableFloatingIP: false
            fixedIP: 10.6.0.10
