- cluster: default/demo
  role: infrastructure cluster
  sets:
    spec:
      template:
        spec:
          apiServerFloatingIP: 203.0.113.7
          disableAPIServerFloatingIP: false
