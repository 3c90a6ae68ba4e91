- cluster: default/demo
  role: control plane
  sets:
    spec:
      template:
        spec:
          kubeadmConfigSpec:
            files:
            - content: |
                apiVersion: v1
                kind: Pod
                metadata:
                  name: kube-vip
                  namespace: kube-system
                spec:
                  hostNetwork: true
                  priorityClassName: system-node-critical
                  containers:
                  - name: kube-vip
                    image: "registry.example.com/kube-vip:v0.8.9"
                    imagePullPolicy: IfNotPresent
                    args: [manager]
                    env:
                    - {name: address, value: "2001:db8::10"}
                    - {name: port, value: "6443"}
                    - {name: vip_cidr, value: "128"}
                    - {name: vip_subnet, value: "128"}
                    - {name: vip_arp, value: "true"}
                    - {name: cp_enable, value: "true"}
                    - {name: cp_namespace, value: "kube-system"}
                    - {name: vip_leaderelection, value: "true"}
                    - {name: vip_leaseduration, value: "15"}
                    - {name: vip_renewdeadline, value: "10"}
                    - {name: vip_retryperiod, value: "2"}
                    - {name: vip_interface, value: "ens192"}
                    - {name: vip_nodename, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
                    securityContext:
                      capabilities:
                        add: [NET_ADMIN, NET_RAW]
                    volumeMounts:
                    - {name: kubeconfig, mountPath: /etc/kubernetes/admin.conf, readOnly: true}
                    - {name: hosts, mountPath: /etc/hosts, readOnly: true}
                  volumes:
                  - name: kubeconfig
                    hostPath:
                      path: /etc/kubernetes/admin.conf
                      type: File
                  - name: hosts
                    hostPath:
                      path: /etc/kube-vip/hosts
                      type: File
              owner: root:root
              path: /etc/kubernetes/manifests/kube-vip.yaml
              permissions: "0644"
            - content: |
                127.0.0.1 localhost kubernetes
              owner: root:root
              path: /etc/kube-vip/hosts
              permissions: "0644"
