# Delete this before anything else: Cluster API's manager cannot start while an ExtensionConfig goes unanswered.
# `host serve` adds the setting capi-wasm/token by itself. Keep that out of Git. In another namespace, it
# also corrects the two that are named here.
apiVersion: runtime.cluster.x-k8s.io/v1beta2
kind: ExtensionConfig
metadata:
  name: wasm
  annotations:
    runtime.cluster.x-k8s.io/inject-ca-from-secret: capi-wasm-system/capi-wasm-tls
spec:
  clientConfig:
    service:
      name: capi-wasm
      namespace: capi-wasm-system
      port: 443
