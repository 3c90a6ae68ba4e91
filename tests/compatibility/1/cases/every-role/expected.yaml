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
            - contentFrom:
                secret:
                  key: control-plane-azure.json
                  name: demo-54jzt-azure-json
              owner: root:root
              path: /etc/kubernetes/azure.json
              permissions: "0644"
- cluster: default/demo
  role: deployment md-0 bootstrap
  sets:
    spec:
      template:
        spec:
          files:
          - contentFrom:
              secret:
                key: worker-node-azure.json
                name: demo-md-0-cqffb-azure-json
            owner: root:root
            path: /etc/kubernetes/azure.json
            permissions: "0644"
- cluster: default/demo
  role: pool mp-0 bootstrap
  sets:
    spec:
      template:
        spec:
          files:
          - contentFrom:
              secret:
                key: worker-node-azure.json
                name: demo-mp-0-9wcf2-azure-json
            owner: root:root
            path: /etc/kubernetes/azure.json
            permissions: "0644"
