namespace: from-overlay
namePrefix: overlay-
resources: [../base, ../outside.yaml]
images:
- {name: web, newName: mirror.example.com/web, newTag: v1}
configMapGenerator:
- name: generated
  files: [script=../script.sh]
patches:
- target: {name: first}
  path: order.json
