# Continues common.yaml.
parts:
- &metadata {(nonEmpty): true, <<: *labelsAndAnnotations}
- &gates [1..32 by conditionType, *gate]
- &kindAndName {kind!: string 1..63 kind, name!: string 1..253 subdomain}
- &reference {<<: *kindAndName, apiGroup!: string 1..253 subdomain}
- &templateRef {<<: *kindAndName, apiVersion!: string 1..317 apiVersion}
- &template
  templateRef! before 1.15: *templateRef
  templateRef since 1.15: *templateRef
  template since 1.15: {apiVersion!: string 1..317 apiVersion, kind!: string 1..63 kind}
  (either) since 1.15: templateRef template
- &naming {(nonEmpty): true, template: text 1..1024}
- &deletion
  (nonEmpty): true
  nodeDrainTimeoutSeconds: int32 0..
  nodeVolumeDetachTimeoutSeconds: int32 0..
  nodeDeletionTimeoutSeconds: int32 0..
- &deploymentDeletion {<<: *deletion, order: one of Random Newest Oldest}
- &remediation
  (nonEmpty): true
  templateRef: *templateRef
  triggerIf:
    (nonEmpty): true
    unhealthyLessThanOrEqualTo: intOrString
    unhealthyInRange: string 1..32 range
- &healthCheck
  (nonEmpty): true
  checks:
    (nonEmpty): true
    nodeStartupTimeoutSeconds: int32 0..
    unhealthyNodeConditions: [1..100, {<<: *nodeCondition, timeoutSeconds!: int32 0..}]
    unhealthyMachineConditions: [1..100, {<<: *machineCondition, timeoutSeconds!: int32 0..}]
    unhealthyExpressions since 1.15: [1..10, {expression!: text 1..1024, message!: text 1..256}]
  remediation: *remediation
- &deploymentHealthCheck
  <<: *healthCheck
  remediation: {<<: *remediation, maxInFlight: intOrString}
- &strategy
  (nonEmpty): true
  type!: one of RollingUpdate OnDelete
  rollingUpdate: {(nonEmpty): true, <<: *rollingUpdate}
- &machines {metadata: *metadata, deletion: *deletion, taints: *taints}
- &worker {<<: *machines, class!: string 1..256, minReadySeconds: int32 0..}
- &deployment
  <<: *worker
  failureDomain: string 1..256
  deletion: *deploymentDeletion
  readinessGates: *gates
- &variables [1..1000 by name, *variable]
- &scaled
  replicas before 1.15: int32
  replicas since 1.15: int32 0..
  variables: {(nonEmpty): true, overrides: *variables}
- &workerTopology {<<: *scaled, name!: string 1..63 subdomain, version since 1.15: string 1..256}
- &workerClass {bootstrap!: *template, infrastructure!: *template, naming: *naming}
- &cidrs {cidrBlocks!: [1..100, string 1..43]}

Cluster:
  spec!:
    (nonEmpty): true
    paused: boolean
    availabilityGates: *gates
    clusterNetwork:
      (nonEmpty): true
      apiServerPort: int32 1..65535
      serviceDomain: string 1..253
      services: *cidrs
      pods: *cidrs
    controlPlaneEndpoint: {(nonEmpty): true, host: string 1..512, port: int32 1..65535}
    controlPlaneRef: *reference
    infrastructureRef: *reference
    topology:
      classRef!: {name!: string 1..253 subdomain, namespace: string 1..63 label}
      version!: string 1..256
      variables: *variables
      controlPlane:
        (nonEmpty): true
        <<: [*machines, *scaled]
        healthCheck: {<<: *healthCheck, enabled: boolean}
        readinessGates: *gates
        rollout: *rolloutAfter
      workers:
        (nonEmpty): true
        machineDeployments:
        - 1..2000 by name
        - <<: [*deployment, *workerTopology]
          healthCheck: {<<: *deploymentHealthCheck, enabled: boolean}
          rollout: {<<: *rolloutAfter, strategy: *strategy}
        machinePools:
        - 1..2000 by name
        - <<: [*worker, *workerTopology]
          failureDomains: *someNames

ClusterClass:
  spec!:
    availabilityGates: *gates
    kubernetesVersions: *someNames
    upgrade: *upgrade
    infrastructure!: {<<: *template, naming: *naming}
    controlPlane!:
      <<: [*machines, *template]
      machineInfrastructure: *template
      healthCheck: *healthCheck
      naming: *naming
      readinessGates: *gates
    workers:
      (nonEmpty): true
      machineDeployments:
      - 1..100 by class
      - <<: [*deployment, *workerClass]
        healthCheck: *deploymentHealthCheck
        rollout: {(nonEmpty): true, strategy: *strategy}
      machinePools:
      - 1..100 by class
      - <<: [*worker, *workerClass]
        failureDomains: *names
    variables:
    - 1..1000
    - name!: string 1..256
      required!: boolean
      deprecatedV1Beta1Metadata: *metadata
      schema!:
        openAPIV3Schema!: &VariableSchema
          (nonEmpty): true
          <<: *variableSchema
          required: [1..1000, string 1..256]
          x-kubernetes-validations: [1..100 by rule, *rule]
          x-metadata: *metadata
    patches:
    - 1..1000
    - <<: *patch
      definitions:
      - ..100
      - jsonPatches!: [1..100, *jsonPatch]
        selector!:
          apiVersion!: string 1..317 apiVersion
          kind!: string 1..63 kind
          matchResources!: {(nonEmpty): true, <<: *matchResources}
      external:
        generatePatchesExtension: string 1..512
        validateTopologyExtension: string 1..512
        discoverVariablesExtension: string 1..512
        settings: map text

VariableSchema: *VariableSchema
