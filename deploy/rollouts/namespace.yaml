apiVersion: v1
kind: Namespace
metadata:
  name: capi-wasm-rollouts
  labels:
    pod-security.kubernetes.io/enforce: restricted
