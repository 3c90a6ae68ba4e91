- cluster: default/demo
  role: infrastructure cluster
  sets:
    spec:
      template:
        spec:
          apiServerFixedIP: 10.6.0.10
          disableAPIServerFloatingIP: true
