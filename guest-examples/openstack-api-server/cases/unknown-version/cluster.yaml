apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: demo
spec:
  topology:
    classRef:
      name: v1alpha7
    version: v1.33.1
    controlPlane:
      replicas: 3
    variables:
    - name: apiServer
      value:
        port: 443
