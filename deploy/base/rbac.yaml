apiVersion: v1
kind: ServiceAccount
metadata:
  name: capi-wasm
  namespace: capi-wasm-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capi-wasm
rules:
# Modules. RBAC cannot select by label; the host asks for labelled ConfigMaps only. It patches one only to add its
# class as an owner, and module-owner-policy.yaml allows no other change.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [list, watch, patch]
# To compile the modules that classes name before they are called.
- apiGroups: [cluster.x-k8s.io]
  resources: [clusterclasses]
  verbs: [list, watch]
# To keep the manager's token, and the Service's namespace, in its own ExtensionConfig.
- apiGroups: [runtime.cluster.x-k8s.io]
  resources: [extensionconfigs]
  resourceNames: [wasm]
  verbs: [list, watch, patch]
# To hold the first token back while pods of a release without tokens are left.
- apiGroups: [apps]
  resources: [deployments]
  resourceNames: [capi-wasm]
  verbs: [get]
# To tell a Cluster's owner why a module failed.
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capi-wasm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: capi-wasm
subjects:
- kind: ServiceAccount
  name: capi-wasm
  namespace: capi-wasm-system
