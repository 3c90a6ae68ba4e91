# RBAC cannot limit a patch to some ConfigMaps or some fields. This lets `host serve` add a ClusterClass to the owners of
# a module's ConfigMap, and change nothing else.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: capi-wasm
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [configmaps]
      operations: [UPDATE]
  matchConditions:
  # The namespace is left out, because clusterctl can install into any, and the name may have kustomize's prefix.
  # If you rename the ServiceAccount in any other way, write its name here.
  - name: by-host-serve
    expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:[^:]*capi-wasm$')
  variables:
  - name: labels
    expression: oldObject.metadata.?labels.orValue({})
  - name: owners
    expression: object.metadata.?ownerReferences.orValue([])
  - name: earlierOwners
    expression: oldObject.metadata.?ownerReferences.orValue([])
  validations:
  - expression: >-
      'capi-wasm/module' in variables.labels && 'clusterctl.cluster.x-k8s.io/move' in variables.labels
    message: host serve may change only the ConfigMaps of host pack --move
  - expression: >-
      object.?data == oldObject.?data && object.?binaryData == oldObject.?binaryData &&
      object.?immutable == oldObject.?immutable && object.metadata.?labels == oldObject.metadata.?labels &&
      object.metadata.?annotations == oldObject.metadata.?annotations &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers &&
      variables.earlierOwners.all(owner, owner in variables.owners) &&
      variables.owners.all(owner, owner in variables.earlierOwners || owner.kind == 'ClusterClass')
    message: host serve may only add a ClusterClass as an owner
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: capi-wasm
spec:
  policyName: capi-wasm
  validationActions: [Deny]
