# The serving certificate comes from a long-lived CA. Were it self-signed, each renewal would change what
# Cluster API trusts a minute or two before the kubelet hands the new certificate to the pods.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: capi-wasm-self-signed
  namespace: capi-wasm-system
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: capi-wasm-ca
  namespace: capi-wasm-system
spec:
  isCA: true
  commonName: capi-wasm-ca
  duration: 87600h
  secretName: capi-wasm-ca
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Never
  issuerRef:
    name: capi-wasm-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: capi-wasm-ca
  namespace: capi-wasm-system
spec:
  ca:
    secretName: capi-wasm-ca
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: capi-wasm-tls
  namespace: capi-wasm-system
spec:
  dnsNames:
  - capi-wasm.capi-wasm-system.svc
  secretName: capi-wasm-tls
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Always
  issuerRef:
    name: capi-wasm-ca
