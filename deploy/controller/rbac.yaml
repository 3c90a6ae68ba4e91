apiVersion: v1
kind: ServiceAccount
metadata:
  name: capi-wasm-controller
  namespace: capi-wasm-system
---
# We do not use Cluster API's aggregated role, because that can read every Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capi-wasm-controller
rules:
# RBAC has no pattern for groups. If a provider uses another, its class's condition says so: add it here.
- apiGroups: [bootstrap.cluster.x-k8s.io, controlplane.cluster.x-k8s.io, infrastructure.cluster.x-k8s.io]
  resources: ["*"]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [cluster.x-k8s.io]
  resources: [machinedeployments, machinehealthchecks, machinepools]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters, machinesets]
  verbs: [list, watch, patch]
- apiGroups: [cluster.x-k8s.io]
  resources: [clusterclasses, machines]
  verbs: [list, watch]
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters/status, clusterclasses/status]
  verbs: [patch]
- apiGroups: [runtime.cluster.x-k8s.io]
  resources: [extensionconfigs]
  verbs: [get, list, watch]
# The controller reads providers' contracts and schemas from their CRDs.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch]
# The controller checks that the stock manager leaves topologies alone.
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  verbs: [list]
- apiGroups: [apps]
  resources: [deployments]
  resourceNames: [capi-controller-manager]
  verbs: [get]
# An ExtensionConfig selects namespaces by their labels.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
# Modules can be kept in ConfigMaps. RBAC cannot select by label, but the controller asks only for labelled ones.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [list, watch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capi-wasm-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: capi-wasm-controller
subjects:
- kind: ServiceAccount
  name: capi-wasm-controller
  namespace: capi-wasm-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: capi-wasm-controller
  namespace: capi-wasm-system
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: capi-wasm-controller
  namespace: capi-wasm-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: capi-wasm-controller
subjects:
- kind: ServiceAccount
  name: capi-wasm-controller
  namespace: capi-wasm-system
