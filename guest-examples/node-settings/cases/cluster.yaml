apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: demo
spec:
  clusterNetwork:
    pods: {cidrBlocks: [192.168.0.0/16]}
    services: {cidrBlocks: [10.96.0.0/12]}
  topology:
    classRef:
      name: demo
    version: v1.33.1
    controlPlane:
      replicas: 3
    workers:
      machineDeployments:
      - class: worker
        name: md-0
        variables:
          overrides:
          - name: extraArgs
            value:
              kubelet: {max-pods: "250"}
    variables:
    - name: proxy
      value:
        httpsProxy: http://proxy.example.com:3128
        noProxy: [.example.com]
    - name: ntpServers
      value: [ntp.example.com]
    - name: files
      value:
      - {path: /etc/sysctl.d/forward.conf, content: net.ipv4.conf.all.forwarding = 1}
    - name: extraArgs
      value:
        apiServer: {audit-log-maxage: "30"}
        kubelet: {max-pods: "110"}
