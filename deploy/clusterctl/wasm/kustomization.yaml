# The base, as a provider's components. `make components` builds this.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../base
labels:
- pairs:
    cluster.x-k8s.io/provider: runtime-extension-wasm
patches:
# The Cluster API Operator sets flags and resources on the container of this name.
- target: {kind: Deployment, name: capi-wasm}
  patch: |
    - {op: replace, path: /spec/template/spec/containers/0/name, value: manager}
