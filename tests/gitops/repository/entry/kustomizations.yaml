# Each Kustomization tries some of what Flux does to a build.
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: edited, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  prune: true
  path: ./overlay
  targetNamespace: from-flux
  nameSuffix: -flux
  components: [../components/size, ../components/absent]
  ignoreMissingComponents: true
  images:
  - {name: web, newTag: v2}
  - {name: cache, newName: mirror.example.com/cache}
  patches:
  # It runs after the overlay's own patch, and before the overlay's prefix.
  - target: {kind: Widget, name: first}
    patch: '[{"op": "add", "path": "/spec/order/-", "value": "flux"}]'
  - patch: |
      apiVersion: example.com/v1
      kind: Widget
      metadata: {name: second}
      spec: {removed: null, added: "${NOT_SUBSTITUTED}"}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: scanned, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  prune: true
  path: /loose/../loose/
  targetNamespace: loose
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: substituted, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  prune: true
  path: values
  targetNamespace: values
  postBuild:
    substitute: {INLINE: inline, EMPTY: "", COUNT: "3", SWITCH: "true", LINES: "a\nb", QUOTE: '"'}
    substituteFrom:
    - {kind: ConfigMap, name: late}
    - {kind: Secret, name: secret}
    - {kind: ConfigMap, name: absent, optional: true}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: no-values, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  prune: true
  path: defaults
  targetNamespace: no-values
  postBuild: {}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: always, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  prune: true
  path: defaults
  targetNamespace: always
  postBuild: {substituteStrategy: Always}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: unset, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  prune: true
  path: defaults
  targetNamespace: unset
  buildMetadata: [originAnnotations]
  postBuild:
    substitute: {OTHER: other}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: parent, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  prune: true
  path: nested
  postBuild:
    substitute: {FOLDER: child, COLOUR: red}
