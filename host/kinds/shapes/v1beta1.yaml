# Continues common.yaml.
parts:
- &gates [..32 by conditionType, *gate]
- &reference
  apiVersion: string
  kind: string
  name: string
  namespace: string
  uid: string
  resourceVersion: string
  fieldPath: string
- &template {ref!: *reference}
- &naming {template: text 1..1024}
- &healthCheck
  nodeStartupTimeout: duration
  unhealthyConditions: [..100, {<<: *nodeCondition, timeout!: duration}]
  unhealthyMachineConditions: [1..100, {<<: *machineCondition, timeout!: duration}]
  maxUnhealthy: intOrString
  unhealthyRange: string 1..32 range
  remediationTemplate: *reference
- &machines
  nodeDrainTimeout: duration
  nodeVolumeDetachTimeout: duration
  nodeDeletionTimeout: duration
  taints: *taints
- &worker {<<: *machines, class!: string 1..256, minReadySeconds: int32}
- &pool {<<: *worker, failureDomains: *names}
- &deployment
  <<: *worker
  failureDomain: string 1..256
  readinessGates: *gates
  strategy:
    type: one of RollingUpdate OnDelete
    rollingUpdate: {<<: *rollingUpdate, deletePolicy: one of Random Newest Oldest}
    remediation: {maxInFlight: intOrString}
- &variables [..1000 by name, {<<: *variable, definitionFrom: string ..256}]
- &scaled
  metadata: *labelsAndAnnotations
  replicas: int32
  variables: {overrides: *variables}
- &rolled
  machineHealthCheck: {<<: *healthCheck, enable: boolean}
  rollout: *rolloutAfter
- &workerTopology {<<: *scaled, name!: string 1..63}
- &workerClass
  template!: {metadata: *labelsAndAnnotations, bootstrap!: *template, infrastructure!: *template}
  namingStrategy: *naming
- &cidrs {cidrBlocks!: [..100, string 1..43]}

Cluster:
  spec:
    paused: boolean
    availabilityGates: *gates
    clusterNetwork: {apiServerPort: int32, serviceDomain: string 1..253, services: *cidrs, pods: *cidrs}
    controlPlaneEndpoint: {host: string ..512, port: int32}
    controlPlaneRef: *reference
    infrastructureRef: *reference
    topology:
      class!: string 1..253
      classNamespace: string 1..63 label
      version!: string 1..256
      rolloutAfter: timestamp
      variables: *variables
      controlPlane: {<<: [*machines, *scaled, *rolled], readinessGates: *gates}
      workers:
        machineDeployments: [..2000 by name, {<<: [*deployment, *workerTopology, *rolled]}]
        machinePools: [..2000 by name, {<<: [*pool, *workerTopology]}]

ClusterClass:
  spec:
    availabilityGates: *gates
    kubernetesVersions: *someNames
    upgrade: *upgrade
    infrastructure: *template
    infrastructureNamingStrategy: *naming
    controlPlane:
      <<: [*machines, *template]
      metadata: *labelsAndAnnotations
      machineInfrastructure: *template
      machineHealthCheck: *healthCheck
      namingStrategy: *naming
      readinessGates: *gates
    workers:
      machineDeployments: [..100 by class, {<<: [*deployment, *workerClass], machineHealthCheck: *healthCheck}]
      machinePools: [..100 by class, {<<: [*pool, *workerClass]}]
    variables:
    - ..1000
    - name!: string 1..256
      required!: boolean
      metadata: *labelsAndAnnotations
      schema!:
        openAPIV3Schema!:
          <<: *variableSchema
          required: [..1000, string 1..256]
          x-kubernetes-validations: [..100 by rule, *rule]
          x-metadata: *labelsAndAnnotations
    patches:
    - ..1000
    - <<: *patch
      definitions:
      - ..100
      - jsonPatches!: [..100, *jsonPatch]
        selector!: {apiVersion!: string 1..512, kind!: string 1..256, matchResources!: *matchResources}
      external:
        generateExtension: string 1..512
        validateExtension: string 1..512
        discoverVariablesExtension: string 1..512
        settings: map text
