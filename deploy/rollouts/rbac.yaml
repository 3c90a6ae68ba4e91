apiVersion: v1
kind: ServiceAccount
metadata:
  name: capi-wasm-rollouts
  namespace: capi-wasm-rollouts
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capi-wasm-rollouts
rules:
# A dry run needs the right to patch, and dry-run-policy.yaml allows no other use of it. Add the group of any provider
# that uses another.
- apiGroups: [bootstrap.cluster.x-k8s.io, controlplane.cluster.x-k8s.io, infrastructure.cluster.x-k8s.io]
  resources: ["*"]
  verbs: [get, list, watch, patch]
# A rollout's state is in the annotations of its Clusters.
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [get, list, watch, patch]
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters/status]
  verbs: [patch]
- apiGroups: [cluster.x-k8s.io]
  resources: [clusterclasses]
  verbs: [get, list, watch]
- apiGroups: [cluster.x-k8s.io]
  resources: [machinedeployments, machinepools, machines, machinesets]
  verbs: [list, watch]
# It keeps the manager's token in its own ExtensionConfig.
- apiGroups: [runtime.cluster.x-k8s.io]
  resources: [extensionconfigs]
  resourceNames: [rollouts]
  verbs: [list, watch, patch]
# A provider's CRD says at which API version to read its objects.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch]
# It gives way to `host controller` while that one's webhook is registered.
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  resourceNames: [capi-wasm-controller]
  verbs: [list, watch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capi-wasm-rollouts
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: capi-wasm-rollouts
subjects:
- kind: ServiceAccount
  name: capi-wasm-rollouts
  namespace: capi-wasm-rollouts
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: capi-wasm-rollouts
  namespace: capi-wasm-rollouts
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: capi-wasm-rollouts
  namespace: capi-wasm-rollouts
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: capi-wasm-rollouts
subjects:
- kind: ServiceAccount
  name: capi-wasm-rollouts
  namespace: capi-wasm-rollouts
