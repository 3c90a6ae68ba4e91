# This is a strategic merge patch for capi-validating-webhook-configuration. It is not part of the overlay.
# With ClusterTopology=false these two webhooks would refuse every class and every topology.
webhooks:
- name: validation.cluster.cluster.x-k8s.io
  matchConditions:
  - name: left-to-capi-wasm
    expression: "![object, oldObject].exists(it, it != null && has(it.spec) && has(it.spec.topology))"
- name: validation.clusterclass.cluster.x-k8s.io
  matchConditions:
  - name: left-to-capi-wasm
    expression: "false"
