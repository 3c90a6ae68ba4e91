# The base and the controller, as other components of the provider "wasm". `make components` builds this.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../controller
labels:
- pairs:
    cluster.x-k8s.io/provider: runtime-extension-wasm
patches:
- target: {kind: Deployment}
  patch: |
    - {op: replace, path: /spec/template/spec/containers/0/name, value: manager}
# It has no default, because another release than the stock manager's can roll machines.
- target: {kind: Deployment, name: capi-wasm-controller}
  patch: |
    - {op: test, path: /spec/template/spec/containers/0/args/1, value: --cluster-api=1.13}
    - {op: replace, path: /spec/template/spec/containers/0/args/1, value: "--cluster-api=${CAPI_WASM_CLUSTER_API}"}
