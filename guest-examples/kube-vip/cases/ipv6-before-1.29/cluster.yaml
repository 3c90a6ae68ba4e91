apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: demo
spec:
  topology:
    classRef: {name: demo}
    version: v1.28.15
    variables:
    - name: kubeVip
      value: {address: "2001:db8::10", interface: ens192, image: registry.example.com/kube-vip:v0.8.9}
