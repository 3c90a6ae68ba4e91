apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: capi-wasm-controller-tls
  namespace: capi-wasm-system
spec:
  dnsNames:
  - capi-wasm-controller.capi-wasm-system.svc
  secretName: capi-wasm-controller-tls
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Always
  issuerRef:
    name: capi-wasm-ca
