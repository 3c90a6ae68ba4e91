# For the Prometheus Operator, and a Grafana that loads labelled ConfigMaps. It covers every component, in any namespace.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: monitoring
resources:
- pod-monitor.yaml
- rules.yaml
configMapGenerator:
- name: capi-wasm-dashboard
  files: [capi-wasm.json=dashboard.json]
  options:
    disableNameSuffixHash: true
    labels:
      grafana_dashboard: "1"
