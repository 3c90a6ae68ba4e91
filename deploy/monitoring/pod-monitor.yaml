apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: capi-wasm
spec:
  namespaceSelector:
    any: true
  selector:
    matchLabels:
      app.kubernetes.io/name: capi-wasm
  podMetricsEndpoints:
  - port: metrics
    interval: 30s
    # The label "namespace" of a rollout is that of its class, and the pod's must not replace it.
    honorLabels: true
    relabelings:
    # The jobs are capi-wasm-extension, capi-wasm-rollouts and capi-wasm-controller.
    - sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
      targetLabel: job
      replacement: capi-wasm-$1
