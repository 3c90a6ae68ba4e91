apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: demo
spec:
  topology:
    classRef:
      name: v1beta2
    version: v1.33.1
    controlPlane:
      replicas: 3
    variables:
    - name: apiServer
      value:
        enableFloatingIP: true
        floatingIP: 203.0.113.7
