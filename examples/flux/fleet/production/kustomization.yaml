apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../base
- blog.yaml
patches:
- target:
    kind: Cluster
    name: shop
  patch: |-
    - op: replace
      path: /spec/topology/controlPlane/replicas
      value: 3
    - op: replace
      path: /spec/topology/workers/machineDeployments/0/replicas
      value: 5
