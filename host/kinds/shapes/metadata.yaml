# Kubernetes' ObjectMeta. The syntax of names and labels is checked in src/metadata.rs.
ObjectMeta:
  name: string
  generateName: string
  namespace: string
  labels: map string
  annotations: map text
  finalizers: [.., string ..317 qualifiedName]
  ownerReferences:
  - ..
  - apiVersion!: string 1..
    kind!: string 1..
    name!: string 1..
    uid!: string 1..
    controller: boolean
    blockOwnerDeletion: boolean
  uid: string
  resourceVersion: string
  generation: int64
  selfLink: string
  creationTimestamp: timestamp
  deletionTimestamp: timestamp
  deletionGracePeriodSeconds: int64
  managedFields: [.., any]
