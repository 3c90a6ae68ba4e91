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
                    image: "ghcr.io/kube-vip/kube-vip:v1.0.4"
                    imagePullPolicy: IfNotPresent
                    args: [manager]
                    env:
                    - {name: address, value: "192.0.2.10"}
                    - {name: port, value: "6443"}
                    - {name: vip_cidr, value: "32"}
                    - {name: vip_subnet, value: "32"}
                    - {name: vip_arp, value: "true"}
                    - {name: cp_enable, value: "true"}
                    - {name: cp_namespace, value: "kube-system"}
                    - {name: vip_leaderelection, value: "true"}
                    - {name: vip_leaseduration, value: "15"}
                    - {name: vip_renewdeadline, value: "10"}
                    - {name: vip_retryperiod, value: "2"}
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
            - content: |
                #!/bin/sh
                # Points kube-vip at the kubeconfig $1, on the one machine that runs `kubeadm init`. No other has super-admin.conf.
                set -eu
                # cloud-init keeps kubeadm's configuration in the first file, and Ignition in the second.
                if ! grep -qs '^kind: InitConfiguration' /run/kubeadm/kubeadm.yaml /etc/kubeadm.yml; then
                  exit 0
                fi
                # The kubelet would take a temporary file in its own folder for another pod.
                sed "s|^\( *path: /etc/kubernetes/\).*admin\.conf$|\1$1|" /etc/kubernetes/manifests/kube-vip.yaml >/etc/kubernetes/kube-vip.new
                mv /etc/kubernetes/kube-vip.new /etc/kubernetes/manifests/kube-vip.yaml
              owner: root:root
              path: /etc/kube-vip/use-kubeconfig.sh
              permissions: "0644"
            postKubeadmCommands:
            - sh /etc/kube-vip/use-kubeconfig.sh admin.conf
            preKubeadmCommands:
            - swapoff -a
            - sh /etc/kube-vip/use-kubeconfig.sh super-admin.conf
