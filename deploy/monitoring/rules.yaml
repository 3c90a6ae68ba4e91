# docs/runbook.md has a section for each alert. Without the Prometheus Operator, `spec` is a rule file as it stands.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: capi-wasm
spec:
  groups:
  - name: capi-wasm
    rules:
    - alert: CapiWasmDown
      # The last part notices that the pods have gone altogether, which leaves no target to be down.
      expr: |
        max by (job) (up{job=~"capi-wasm-.*"}) == 0
        or
        max by (job) (capi_wasm_ready) == 0
        or
        (
          max by (job) (max_over_time(capi_wasm_certificate_expiration_timestamp_seconds[1d]))
          unless
          max by (job) (up)
        )
      for: 5m
      labels:
        severity: critical
      annotations:
        summary: No replica of {{ $labels.job }} answers, so its Clusters are not reconciled.
    - alert: CapiWasmNoLeader
      expr: max by (job) (capi_wasm_leader) == 0
      for: 5m
      labels:
        severity: critical
      annotations:
        summary: No replica of {{ $labels.job }} leads, so no rollout moves on.
    - alert: CapiWasmModuleFailing
      # Cluster API comes back to a failing Cluster at least every ten minutes. One failure leaves the window too soon.
      expr: sum by (module, outcome) (increase(capi_wasm_module_calls_total{outcome!="success"}[15m])) > 0
      for: 20m
      labels:
        severity: warning
      annotations:
        summary: Calls to the module {{ $labels.module }} keep ending in {{ $labels.outcome }}.
    - alert: CapiWasmHoldFailing
      expr: sum by (outcome) (increase(capi_wasm_hold_calls_total{outcome=~"failed|refused"}[15m])) > 0
      for: 20m
      labels:
        severity: warning
      annotations:
        summary: Calls to host rollouts keep ending as {{ $labels.outcome }}.
    - alert: CapiWasmReconcileFailing
      expr: max by (job) (capi_wasm_failing) > 0
      for: 20m
      labels:
        severity: warning
      annotations:
        summary: "{{ $labels.job }} keeps failing to reconcile some Clusters or classes."
    - alert: CapiWasmRolloutStuck
      expr: max by (namespace, class) (capi_wasm_rollout_clusters{state="stuck"}) > 0
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: The rollout of the class {{ $labels.namespace }}/{{ $labels.class }} has Clusters that are stuck.
    - alert: CapiWasmCallsSlow
      expr: |
        histogram_quantile(0.9, sum by (module, le) (rate(capi_wasm_module_call_duration_seconds_bucket[15m]))) > 0.5
      for: 20m
      labels:
        severity: warning
      annotations:
        summary: Over a tenth of the calls to the module {{ $labels.module }} take more than half a second.
    - alert: CapiWasmCertificateExpiring
      # cert-manager renews the certificate 30 days before it expires.
      expr: min by (job) (capi_wasm_certificate_expiration_timestamp_seconds) - time() < 14 * 86400
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: The certificate of {{ $labels.job }} expires in less than 14 days.
