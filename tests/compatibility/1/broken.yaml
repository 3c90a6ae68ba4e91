apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: broken
spec:
  topology:
    classRef:
      name: azure
    version: v1.33.1
    controlPlane:
      replicas: 3
    workers:
      machineDeployments:
      - class: missing
        name: web
        replicas: 5
