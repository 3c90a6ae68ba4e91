# The parts that both API versions share. src/shape.rs explains the notation.
common:
- &labelsAndAnnotations {labels: map string, annotations: map text}
- &gate
  conditionType!: string 1..316 conditionType
  polarity: one of Positive Negative
- &taints
  - 1..64 by key effect
  - key!: string 1..317 qualifiedName
    value: string 1..63 labelValue
    effect!: one of NoSchedule PreferNoSchedule NoExecute
    propagation!: one of Always OnInitialization
- &nodeCondition {type!: string 1.., status!: string 1..}
- &machineCondition
  type!: string 1..316 conditionType unreserved
  status!: one of True False Unknown
- &variable {name!: string 1..256, value!: any}
- &rolloutAfter {(nonEmpty): true, after: timestamp}
- &rollingUpdate {maxSurge: intOrString, maxUnavailable: intOrString}
- &someNames [1..100, string 1..256]
- &names [..100, string 1..256]
- &upgrade
  (nonEmpty): true
  external: {(nonEmpty): true, generateUpgradePlanExtension: string 1..512}
- &patch
  name!: string 1..256
  description: text 1..1024
  enabledIf: text 1..256
- &jsonPatch
  op!: one of add replace remove
  path!: string 1..512
  value: any
  valueFrom: {variable: string 1..256, template: text 1..10240}
- &matchResources
  controlPlane: boolean
  infrastructureCluster: boolean
  machineDeploymentClass: {names: *names}
  machinePoolClass: {names: *names}
- &rule
  rule!: text 1..4096
  message: text 1..512
  messageExpression: text 1..1024
  fieldPath: string 1..512
  reason: one of =FieldValueInvalid FieldValueForbidden FieldValueRequired FieldValueDuplicate
- &variableSchema
  type: one of object array string integer number boolean
  description: text 1..4096
  default: any
  example: any
  enum: [..100, any]
  format: string 1..32
  pattern: text 1..512
  minLength: int64
  maxLength: int64
  minimum: int64
  maximum: int64
  exclusiveMinimum: boolean
  exclusiveMaximum: boolean
  items: schema
  minItems: int64
  maxItems: int64
  uniqueItems: boolean
  properties: schemaMap
  additionalProperties: schema
  minProperties: int64
  maxProperties: int64
  allOf: schemaList
  anyOf: schemaList
  oneOf: schemaList
  not: schema
  x-kubernetes-int-or-string: boolean
  x-kubernetes-preserve-unknown-fields: boolean

