apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: blog
spec:
  topology:
    classRef:
      name: vsphere
    version: v1.33.1
    controlPlane:
      replicas: 3
    workers:
      machineDeployments:
      - class: worker
        name: web
        replicas: 2
