# What the generator chooses from. It takes from `good` nearly always, and now and then from `odd`, which Cluster API
# may or may not accept.

scalars:
- schema: {type: string}
  good: [plain, "", two words, "on", "0644", "1e3", "a: b", "<&>", ü, "line\nbreak", "null", "{x}", "2001-02-03"]
  odd: [1, null, [a]]
- {schema: {type: string, enum: [red, green]}, good: [red, green], odd: [blue, Red]}
- {schema: {type: string, pattern: '^[a-z]+\d?$', minLength: 2, maxLength: 4}, good: [ab, abc1], odd: [a, abcde, AB]}
- {schema: {type: string, format: cidr}, good: [10.0.0.0/8, "fd00::/64"], odd: [10.0.0.0, 10.0.0.0/33]}
- {schema: {type: string, format: duration}, good: [1h30m, 2 days], odd: [soon, "5"]}
- schema: {type: string, maxLength: 20, x-kubernetes-validations: [{rule: "self.startsWith('x-') || size(self) < 3"}]}
  good: [x-long, ab]
  odd: [long]
- schema: {type: integer}
  good: [0, -1, 7, 1000000, 2147483648, 9007199254740993, 9223372036854775807]
  odd: [1.5, "1", null, 9223372036854775808]
- {schema: {type: integer, minimum: 1, maximum: 5, exclusiveMaximum: true}, good: [1, 4], odd: [0, 5]}
- schema: {type: number}
  good: [0.5, 3, -2.25, 1.0e+21, 0.000001, 12345678.9, 9223372036854775808, 18446744073709551615]
  odd: ["0.5", null]
- {schema: {type: boolean}, good: [true, false], odd: ["true", 0, null]}
- {schema: {x-kubernetes-int-or-string: true}, good: [3, 30%], odd: [1.5, true, null]}
- schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
  good: [{}, {any: [1, {thing: null}]}, {a: null}, {big: 9223372036854775808}]
  odd: [[], null]
- {schema: {x-kubernetes-preserve-unknown-fields: true}, good: [1, text, [true], {a: b}, null], odd: [null]}

spec: {size: small, tags: {a: b, x/y: z}, zones: [a, b], nested: {list: [{name: one}]}}

operations:
  good:
  - {op: add, path: $SPEC/new}
  - {op: add, path: $SPEC/other}
  - {op: add, path: $SPEC/size}
  - {op: add, path: $SPEC/tags/x~1y}
  - {op: add, path: $SPEC/tags/k~0}
  - {op: add, path: $SPEC/zones/-}
  - {op: add, path: $SPEC/zones/0}
  - {op: add, path: $SPEC/nested/list/0/more}
  - {op: add, path: $SPEC/version}
  - {op: replace, path: $SPEC/size}
  - {op: remove, path: $SPEC/tags/a}
  - {op: add, path: /spec/template/metadata, value: {labels: {patched: "yes"}, annotations: {note: text}}}
  odd:
  - {op: add, path: $SPEC/absent/child}
  - {op: add, path: $SPEC/zones/1}
  - {op: add, path: $SPEC/size/child}
  - {op: add, path: /metadata/labels, value: {outer: label}}
  - {op: add, path: $SPEC/machineTemplate}
  - {op: add, path: $SPEC/replicas, value: 5}
  - {op: replace, path: $SPEC/absent}
  - {op: replace, path: $SPEC/zones/0}
  - {op: replace, path: $SPEC, value: {}}
  - {op: remove, path: $SPEC/absent}
  - {op: remove, path: $SPEC/nested}
  - {op: move, path: $SPEC/size}

# For kubeadm's templates, which have the real schemas. Here `$SPEC` is the kubeadm config. `configs` are merge patches
# to it. Whether an operation finds its parent depends on them, and on what the conversion makes of them.
kubeadm:
  v1beta2:
    configs:
      good:
      - files: [{path: /etc/issue, append: false}]
      - joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: z, value: ""}, {name: a, value: b}]}}
      - clusterConfiguration: {scheduler: {extraArgs: [{name: v, value: "2"}]}}
      odd: [{ntp: {servers: []}}]
    operations:
      good:
      - &command {op: add, path: $SPEC/preKubeadmCommands/-, valueFrom: {template: '{{ printf "echo %v" .$VAR | quote }}'}}
      - &commands {op: add, path: $SPEC/postKubeadmCommands, valueFrom: {template: "[{{ .builtin.cluster.name }}]"}}
      - {op: add, path: $SPEC/verbosity, value: 2}
      - &ntp {op: add, path: $SPEC/ntp, value: {enabled: false, servers: [time.example.com]}}
      - op: add
        path: $SPEC/joinConfiguration
        valueFrom: {template: "nodeRegistration: {kubeletExtraArgs: [{name: v, value: {{ .$VAR | toJson | quote }}}]}"}
      odd: &odd-operations
      - {op: add, path: $SPEC/verbosity, valueFrom: {variable: $VAR}}
      - {op: add, path: $SPEC/preKubeadmCommands/-, value: [nested]}
      - {op: add, path: $SPEC/format, value: other}
      - {op: add, path: $SPEC/users, value: []}
      - {op: add, path: $SPEC/misspelt, value: 1}
  v1beta1:
    configs:
      good:
      - {files: [], clusterConfiguration: {imageRepository: example.com}}
      - {files: [{path: /etc/issue, append: false}], joinConfiguration: {nodeRegistration: {taints: []}}}
      - {joinConfiguration: {discovery: {timeout: 5m}}, clusterConfiguration: {apiServer: {timeoutForControlPlane: 20m}}}
      - {joinConfiguration: {nodeRegistration: {kubeletExtraArgs: {}}}, clusterConfiguration: {clusterName: shop}}
      - {joinConfiguration: {nodeRegistration: {kubeletExtraArgs: {z: "", a: b}}}, files: [{path: /etc/hosts}]}
      - clusterConfiguration: {scheduler: {extraArgs: {v: "2"}}}
      odd: [{ntp: {}}]
    operations:
      good:
      - *command
      - *commands
      - *ntp
      - {op: add, path: $SPEC/users, value: []}
      - {op: add, path: $SPEC/files/-, value: {path: /etc/motd, append: false}}
      - {op: add, path: $SPEC/clusterConfiguration/apiServer/certSANs, value: [api.example.com]}
      - {op: replace, path: $SPEC/clusterConfiguration/dns, value: {imageRepository: example.com}}
      - op: add
        path: $SPEC/joinConfiguration/nodeRegistration/kubeletExtraArgs
        valueFrom: {template: "v: {{ .$VAR | toJson | quote }}"}
      odd: *odd-operations

sources:
  good:
  - value: text
  - value: {a: [1, 2.5, true, {}]}
  - value: 9007199254740993
  - value: 9223372036854775808
  - value: []
  - valueFrom: {variable: $VAR}
  - valueFrom: {variable: builtin.cluster.topology.version}
  - valueFrom: {variable: builtin.cluster.topology}
  - valueFrom: {template: "{{ .$VAR | toJson }}"}
  - valueFrom: {template: "{{ .$VAR | toString | quote }}"}
  - valueFrom: {template: "{{ .$VAR | default 4 | toJson }}"}
  - valueFrom: {template: "{{ kindOf .$VAR }}-{{ empty .$VAR }}"}
  - valueFrom: {template: "{{ .$VAR | toJson | b64enc | quote }}"}
  - valueFrom: {template: "{{ omit .builtin \"cluster\" | toJson }}"}
  - valueFrom: {template: "{{ omit .builtin.cluster \"metadata\" | toJson }}"}
  - valueFrom: {template: "{{ if semverCompare \">=1.33\" .builtin.cluster.topology.version }}on{{ else }}0644{{ end }}"}
  - valueFrom: {template: "{{ range $i := until 2 }}\n- n: {{ mul $i 1000000 }}\n{{ end }}"}
  - valueFrom: {template: "{{ .$VAR }}"}
  odd:
  - value: null
  - {}
  - {value: 1, valueFrom: {variable: $VAR}}
  - valueFrom: {variable: undeclared}
  - valueFrom: {variable: $VAR.a}
  - valueFrom: {variable: "$VAR[0]"}
  - valueFrom: {variable: builtin.controlPlane.replicas}
  - valueFrom: {variable: builtin.cluster.nothing}
  - valueFrom: {template: "{{ .$VAR.a.b }}"}
  - valueFrom: {template: "{{ add .$VAR 1 }}"}
  - valueFrom: {template: "{{ if .$VAR }}"}
  - valueFrom: {template: "{{ nothing }}"}
  - valueFrom: {template: "{{ \"\" }}"}

conditions:
  good:
  - "{{ if .$VAR }}true{{ end }}"
  - "{{ empty .$VAR }}"
  - "{{ hasKey .builtin \"machineDeployment\" }}"
  - "{{ kindIs \"string\" .$VAR }}"
  - "false"
  odd: ["{{ .$VAR }}", "\"true\"", "True", "{{ eq .$VAR 1 }}", "{{ end }}"]

# Merge patches to the class's control plane and workers.
classParts:
  good:
  - metadata: {labels: {tier: class}, annotations: {by: class}}
  - deletion: {nodeDrainTimeoutSeconds: 0, nodeDeletionTimeoutSeconds: 30}
  - naming: {template: "{{ .cluster.name }}-part-{{ .random }}"}
  - taints: [{key: example.com/class, effect: NoSchedule, propagation: Always}]
  odd:
  - metadata: {labels: {tier: not a value}}
  - naming: {template: "{{ .cluster.name | upper }}"}
  - deletion: {}
classMachines:
  good:
  - healthCheck: {checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 60}]}}
  - healthCheck: {checks: {nodeStartupTimeoutSeconds: 0}, remediation: {triggerIf: {unhealthyLessThanOrEqualTo: 40%}}}
  - readinessGates: [{conditionType: Warm, polarity: Negative}]
  odd:
  - healthCheck: {checks: {nodeStartupTimeoutSeconds: 5}}

# Merge patches to parts of a Cluster.
v1beta2:
  spec:
    good:
    - clusterNetwork: {pods: {cidrBlocks: [10.0.0.0/16]}, serviceDomain: cluster.local}
    - clusterNetwork: {services: {cidrBlocks: ["fd00::/108"]}, apiServerPort: 443}
    - topology: {version: v1.32.0+build.1}
    - topology: {version: 1.34.2}
    odd: [{topology: {version: v1.33}}, {clusterNetwork: {pods: {cidrBlocks: [nonsense]}}}, {clusterNetwork: {}}]
  part:
    good:
    - replicas: 3
    - metadata: {labels: {tier: own}, annotations: {by: cluster}}
    - deletion: {nodeDrainTimeoutSeconds: 5}
    odd: [{replicas: 0}, {metadata: {}}, {metadata: {labels: {"a b": c}}}, {healthCheck: {enabled: true}}]
  deployment:
    good:
    - failureDomain: north
    - minReadySeconds: 0
    - healthCheck: {enabled: false}
    - healthCheck: {checks: {nodeStartupTimeoutSeconds: 90}, remediation: {maxInFlight: 1}}
    - rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 50%}}}
    - deletion: {order: Oldest}
    odd: [{class: unknown}, {name: Upper}, {failureDomain: ""}]
v1beta1:
  spec:
    good:
    - clusterNetwork: {pods: {cidrBlocks: [10.0.0.0/16]}}
    - controlPlaneEndpoint: {host: "", port: 0}
    - paused: false
    - clusterNetwork: {}
    - clusterNetwork: {pods: {cidrBlocks: []}}
    - availabilityGates: []
    - topology: {workers: {machinePools: []}}
    odd: [{topology: {classNamespace: ""}}, {clusterNetwork: {serviceDomain: ""}}, {topology: {variables: []}}]
  part:
    good:
    - replicas: 3
    - metadata: {}
    - metadata: {labels: {}, annotations: {by: cluster}}
    - nodeDrainTimeout: 1m30s
    - nodeDeletionTimeout: 0s
    - variables: {}
    - variables: {overrides: []}
    odd: [{nodeDrainTimeout: -1s}, {nodeDrainTimeout: 1500ms}]
  deployment:
    good:
    - failureDomain: north
    - machineHealthCheck: {}
    - machineHealthCheck: {enable: false}
    - strategy: {}
    - strategy: {type: RollingUpdate, rollingUpdate: {}}
    - strategy: {type: RollingUpdate, rollingUpdate: {deletePolicy: Oldest}, remediation: {maxInFlight: 1}}
    - readinessGates: []
    odd: [{failureDomain: ""}, {machineHealthCheck: {unhealthyConditions: []}}, {strategy: {rollingUpdate: {maxSurge: 2}}}]
