# What stock-patch.yaml does, for the spec of the Cluster API Operator's CoreProvider. It is not part of the overlay.
# It must be a JSON patch, because the Operator's merge patches would replace the whole list of webhooks.
spec:
  patches:
  - target:
      kind: ValidatingWebhookConfiguration
      name: capi-validating-webhook-configuration
    patch: |
      - op: test
        path: /webhooks/0/name
        value: validation.cluster.cluster.x-k8s.io
      - op: add
        path: /webhooks/0/matchConditions
        value:
        - name: left-to-capi-wasm
          expression: "![object, oldObject].exists(it, it != null && has(it.spec) && has(it.spec.topology))"
      - op: test
        path: /webhooks/1/name
        value: validation.clusterclass.cluster.x-k8s.io
      - op: add
        path: /webhooks/1/matchConditions
        value:
        - name: left-to-capi-wasm
          expression: "false"
