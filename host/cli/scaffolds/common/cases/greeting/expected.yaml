- cluster: default/demo
  role: control plane
  sets:
    spec:
      template:
        spec:
          kubeadmConfigSpec:
            files:
            - content: net.ipv4.ip_forward = 1
              path: /etc/sysctl.d/forward.conf
            - content: 'demo: Welcome'
              path: /etc/motd
- cluster: default/demo
  role: deployment md-0 bootstrap
  sets:
    spec:
      template:
        spec:
          files:
          - content: 'demo: Hello from a worker'
            path: /etc/motd
