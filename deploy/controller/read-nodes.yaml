# This role is for --read-nodes, and is not part of the overlay. RBAC cannot pick the kubeconfig Secrets out of the
# others, so bind it only in the namespaces that have pools without Machines:
#   kubectl -n NAMESPACE create rolebinding capi-wasm-read-nodes --clusterrole capi-wasm-read-nodes \
#     --serviceaccount capi-wasm-system:capi-wasm-controller
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capi-wasm-read-nodes
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
