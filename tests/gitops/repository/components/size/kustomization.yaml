apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {name: first}
  patch: '[{"op": "add", "path": "/spec/order/-", "value": "component"}]'
