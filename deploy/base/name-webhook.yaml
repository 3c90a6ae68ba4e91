# Stock Cluster API gives a control plane its new machine template a moment before its patches learn the new name.
# This carries the name into the rest of the spec in the same write, so that no Machine is made from the two halves.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: capi-wasm
  annotations:
    cert-manager.io/inject-ca-from: capi-wasm-system/capi-wasm-tls
webhooks:
- name: template-name.capi-wasm.cluster.x-k8s.io
  clientConfig:
    service:
      name: capi-wasm
      namespace: capi-wasm-system
      port: 443
      path: /carry-template-name
  rules:
  - apiGroups: [controlplane.cluster.x-k8s.io]
    apiVersions: ["*"]
    resources: ["*"]
    operations: [UPDATE]
    scope: Namespaced
  objectSelector:
    matchExpressions:
    - key: topology.cluster.x-k8s.io/owned
      operator: Exists
  matchConditions:
  - name: written-by-the-topology
    expression: has(request.options.fieldManager) && request.options.fieldManager == 'capi-topology'
  # While it is down, Cluster API behaves as it does without it.
  failurePolicy: Ignore
  timeoutSeconds: 5
  sideEffects: None
  admissionReviewVersions: [v1]
