apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: demo
spec:
  topology:
    classRef: {name: demo}
    version: v1.33.1
    variables:
    - name: kubeVip
      value: {address: 192.0.2.300}
