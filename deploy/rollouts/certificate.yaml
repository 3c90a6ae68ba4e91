# The serving certificate comes from a long-lived CA. Were it self-signed, each renewal would change what
# Cluster API trusts a minute or two before the kubelet hands the new certificate to the pods.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: capi-wasm-rollouts-self-signed
  namespace: capi-wasm-rollouts
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: capi-wasm-rollouts-ca
  namespace: capi-wasm-rollouts
spec:
  isCA: true
  commonName: capi-wasm-rollouts-ca
  duration: 87600h
  secretName: capi-wasm-rollouts-ca
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Never
  issuerRef:
    name: capi-wasm-rollouts-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: capi-wasm-rollouts-ca
  namespace: capi-wasm-rollouts
spec:
  ca:
    secretName: capi-wasm-rollouts-ca
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: capi-wasm-rollouts-tls
  namespace: capi-wasm-rollouts
spec:
  dnsNames:
  - capi-wasm-rollouts.capi-wasm-rollouts.svc
  secretName: capi-wasm-rollouts-tls
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Always
  issuerRef:
    name: capi-wasm-rollouts-ca
