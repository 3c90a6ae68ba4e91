apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: capi-wasm-controller
  annotations:
    cert-manager.io/inject-ca-from: capi-wasm-system/capi-wasm-controller-tls
webhooks:
# This webhook takes over what stock-patch.yaml exempts from Cluster API's own webhooks.
- name: topology.capi-wasm.cluster.x-k8s.io
  clientConfig:
    service: {name: capi-wasm-controller, namespace: capi-wasm-system, port: 443, path: /validate}
  rules:
  - apiGroups: [cluster.x-k8s.io]
    apiVersions: [v1beta2]
    resources: [clusters]
    operations: [CREATE, UPDATE]
  - apiGroups: [cluster.x-k8s.io]
    apiVersions: [v1beta2]
    resources: [clusterclasses]
    operations: [CREATE, UPDATE, DELETE]
  matchConditions:
  - name: class-or-topology
    expression: >-
      request.kind.kind == 'ClusterClass' ||
      [object, oldObject].exists(it, it != null && has(it.spec) && has(it.spec.topology))
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions: [v1]
# This webhook keeps a deleted Cluster whole until BeforeClusterDelete has passed.
- name: deletion.capi-wasm.cluster.x-k8s.io
  clientConfig:
    service: {name: capi-wasm-controller, namespace: capi-wasm-system, port: 443, path: /validate}
  rules:
  - apiGroups: [cluster.x-k8s.io]
    apiVersions: [v1beta2]
    resources: [machinedeployments, machinepools, machines, machinesets]
    operations: [DELETE]
  - apiGroups: [addons.cluster.x-k8s.io]
    apiVersions: [v1beta2]
    resources: [clusterresourcesetbindings]
    operations: [DELETE]
  # Add the group of any provider that uses another.
  - apiGroups: [controlplane.cluster.x-k8s.io, infrastructure.cluster.x-k8s.io]
    apiVersions: ["*"]
    resources: ["*"]
    operations: [DELETE]
    scope: Namespaced
  # Cluster API deletes these first when it takes a Cluster apart. Rollouts and remediation delete other objects, so they
  # go on while the webhook is down.
  matchConditions:
  - name: deleted-with-its-cluster
    expression: >-
      request.kind.kind == 'ClusterResourceSetBinding' ||
      !request.kind.kind.endsWith('Template') && has(oldObject.metadata.ownerReferences) &&
      oldObject.metadata.ownerReferences.exists(owner, owner.kind == 'Cluster')
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions: [v1]
