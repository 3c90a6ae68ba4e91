apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: shop
spec:
  controlPlaneEndpoint: {host: shop.example.com, port: 6443}
  topology:
    classRef:
      name: azure
    version: v1.33.1
    controlPlane:
      replicas: 3
    workers:
      machineDeployments:
      - class: worker
        name: web
        replicas: 5
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: held
spec:
  topology:
    classRef:
      name: azure
    version: v1.33.1
    controlPlane:
      replicas: 3
    workers:
      machineDeployments:
      - class: worker
        name: web
        replicas: 5
        metadata:
          annotations:
            topology.cluster.x-k8s.io/defer-upgrade: ""
---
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
      - class: worker
        name: web
        replicas: 5
