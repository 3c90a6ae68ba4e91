# RBAC cannot tell a dry run from a write. This keeps `host rollouts` from changing any provider's object.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: capi-wasm-rollouts
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [bootstrap.cluster.x-k8s.io, controlplane.cluster.x-k8s.io, infrastructure.cluster.x-k8s.io]
      apiVersions: ["*"]
      resources: ["*/*"]
      operations: [UPDATE]
  matchConditions:
  # The namespace is left out, because clusterctl can install into any, and the name may have kustomize's prefix.
  # If you rename the ServiceAccount in any other way, write its name here.
  - name: by-host-rollouts
    expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:[^:]*capi-wasm-rollouts$')
  validations:
  - expression: request.dryRun
    message: host rollouts may only make dry runs
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: capi-wasm-rollouts
spec:
  policyName: capi-wasm-rollouts
  validationActions: [Deny]
