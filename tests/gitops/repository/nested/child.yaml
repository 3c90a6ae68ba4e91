---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: child, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  prune: true
  path: ./${FOLDER}
  postBuild:
    substitute: {SHADE: "dark ${COLOUR}"}
