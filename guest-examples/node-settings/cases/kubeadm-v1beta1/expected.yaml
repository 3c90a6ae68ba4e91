- cluster: default/demo
  role: control plane
  sets:
    spec:
      template:
        spec:
          kubeadmConfigSpec:
            clusterConfiguration:
              apiServer:
                extraArgs:
                  audit-log-maxage: "30"
            files:
            - content: net.ipv4.conf.all.forwarding = 1
              path: /etc/sysctl.d/forward.conf
            - content: |
                [Service]
                Environment="HTTPS_PROXY=http://proxy.example.com:3128"
                Environment="NO_PROXY=localhost,127.0.0.1,.svc,.cluster.local,192.168.0.0/16,10.96.0.0/12,.example.com"
              owner: root:root
              path: /etc/systemd/system/containerd.service.d/http-proxy.conf
              permissions: "0600"
            initConfiguration:
              nodeRegistration:
                kubeletExtraArgs:
                  max-pods: "110"
            joinConfiguration:
              nodeRegistration:
                kubeletExtraArgs:
                  max-pods: "110"
            ntp:
              enabled: true
              servers:
              - ntp.example.com
            preKubeadmCommands:
            - systemctl daemon-reload && systemctl restart containerd
- cluster: default/demo
  role: deployment md-0 bootstrap
  sets:
    spec:
      template:
        spec:
          files:
          - content: |
              [Service]
              Environment="HTTPS_PROXY=http://proxy.example.com:3128"
              Environment="NO_PROXY=localhost,127.0.0.1,.svc,.cluster.local,192.168.0.0/16,10.96.0.0/12,.example.com"
            owner: root:root
            path: /etc/systemd/system/containerd.service.d/http-proxy.conf
            permissions: "0600"
          - content: net.ipv4.conf.all.forwarding = 1
            path: /etc/sysctl.d/forward.conf
          joinConfiguration:
            nodeRegistration:
              kubeletExtraArgs:
                max-pods: "250"
          ntp:
            enabled: true
            servers:
            - ntp.example.com
          preKubeadmCommands:
          - systemctl daemon-reload && systemctl restart containerd
          - swapoff -a
