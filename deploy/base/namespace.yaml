apiVersion: v1
kind: Namespace
metadata:
  name: capi-wasm-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
