# Each story is a Cluster made from shop.yaml and `given`, and edits that are applied to it one after another.
#
# `set` gives, for each object, values by JSON pointer; null removes. `$WEB` is the first deployment, `$SPEC` a
# template's spec, `$KUBEADM` the control plane's kubeadm config and `$NOW` the present time. A template other than
# `boot` gets a new name, as it is immutable, unless the edit says which name it has.
#
# `machines` is how many are created and deleted, spare ones aside. `files: may` admits a plan from files that is not
# exact. `others` is a merge patch to the Cluster by someone else, before the edit.

- name: templates
  edits:
  - name: a worker's machine template
    set: {small-machine: {$SPEC/backend/inMemory/vm/provisioning/startupDuration: 2ms}}
    machines: [2, 2]
  - name: the control plane's machine template
    set: {plane-machine: {$SPEC/backend/inMemory/vm/provisioning/startupDuration: 2ms}}
    machines: [1, 1]
  - name: a worker's bootstrap template
    set: {boot: {$SPEC/preKubeadmCommands: [sync]}}
    machines: [2, 2]
  - name: an argument of the API server
    set: {plane: {$KUBEADM/clusterConfiguration/apiServer/extraArgs: [{name: v, value: "2"}]}}
    machines: [1, 1]
  - name: a template under a new name with the same content
    set: {small-machine: {/metadata/labels/tier: gold}}
    machines: [0, 0]
  - name: no taints in place of kubeadm's default ones
    set:
      plane:
        $KUBEADM/initConfiguration/nodeRegistration/taints: []
        $KUBEADM/joinConfiguration/nodeRegistration/taints: []
    machines: [1, 1]

- name: ignored
  edits:
  - name: the control plane's format, written out
    set: {plane: {$KUBEADM/format: cloud-config}}
    machines: [0, 0]
  - name: the control plane's pull policy, written out
    set: {plane: {$KUBEADM/joinConfiguration/nodeRegistration/imagePullPolicy: IfNotPresent}}
    machines: [0, 0]
  - name: the feature gate that the control plane sets anyway
    set: {plane: {$KUBEADM/clusterConfiguration/featureGates/ControlPlaneKubeletLocalMode: true}}
    machines: [0, 0]
  - name: discovery
    set: {plane: {$KUBEADM/joinConfiguration/discovery/bootstrapToken/unsafeSkipCAVerification: true}}
    machines: [0, 0]
  - name: CoreDNS's image
    set: {plane: {$KUBEADM/clusterConfiguration/dns/imageRepository: images.example.com/dns}}
    machines: [0, 0]
  - name: the timeout for control plane components
    set:
      plane:
        $KUBEADM/initConfiguration/timeouts/controlPlaneComponentHealthCheckSeconds: 100
        $KUBEADM/joinConfiguration/timeouts/controlPlaneComponentHealthCheckSeconds: 100
    machines: [0, 0]
  - name: an empty map in place of an absent one
    set: {plane: {$KUBEADM/joinConfiguration/controlPlane: {}}}
    machines: [0, 0]
  - name: the control plane's remediation
    set: {plane: {$SPEC/remediation/maxRetry: 3}}
    machines: [0, 0]
  - name: a worker's defaults, written out
    set:
      boot: {$SPEC/format: cloud-config, $SPEC/joinConfiguration/nodeRegistration/imagePullPolicy: IfNotPresent}
    machines: [0, 0]
  - name: a worker's discovery, which no filter leaves out
    set: {boot: {$SPEC/joinConfiguration/discovery/bootstrapToken/unsafeSkipCAVerification: true}}
    machines: [2, 2]

- name: first-machine
  given:
    shop: {/spec/topology/controlPlane/replicas: 3, /spec/topology/workers: null}
    # The control plane's webhook does not let either configuration be removed whole.
    plane:
      $KUBEADM/initConfiguration/nodeRegistration/ignorePreflightErrors: [NumCPU]
      $KUBEADM/joinConfiguration/nodeRegistration/ignorePreflightErrors: [NumCPU]
  edits:
  - name: initConfiguration alone, while the first machine also matches joinConfiguration
    set: {plane: {$KUBEADM/initConfiguration/skipPhases: [addon/kube-proxy]}}
    machines: [0, 0]
  - name: that edit, undone
    set: {plane: {$KUBEADM/initConfiguration/skipPhases: null}}
    machines: [0, 0]
    files: may
  - name: joinConfiguration alone, which spares the first machine
    set: {plane: {$KUBEADM/joinConfiguration/skipPhases: [preflight]}}
    machines: [2, 2]
    files: may
  - name: initConfiguration alone, while the first machine matches nothing else
    set: {plane: {$KUBEADM/initConfiguration/skipPhases: [addon/coredns]}}
    machines: [1, 1]
    files: may
  - name: initConfiguration alone, once the first machine is gone
    set: {plane: {$KUBEADM/initConfiguration/skipPhases: [addon/kube-proxy]}}
    machines: [0, 0]
    files: may
  - name: the control plane's replicas, dropped
    set: {shop: {/spec/topology/controlPlane: null}}
    machines: [0, 2]

- name: time
  edits:
  - name: rollout.after from before the machines were made
    set:
      shop: {/spec/topology/controlPlane/rollout/after: "2020-01-01T00:00:00Z", $WEB/rollout/after: "2020-01-01T00:00:00Z"}
    machines: [0, 0]
    files: may
  - name: rollout.after in the future
    set:
      shop: {/spec/topology/controlPlane/rollout/after: "2200-01-01T00:00:00Z", $WEB/rollout/after: "2200-01-01T00:00:00Z"}
    machines: [0, 0]
  - name: rollout.after now
    set: {shop: {/spec/topology/controlPlane/rollout/after: $NOW, $WEB/rollout/after: $NOW}}
    machines: [3, 3]
    files: may
  - name: rollout.after, removed
    set: {shop: {/spec/topology/controlPlane/rollout: null, $WEB/rollout: null}}
    machines: [0, 0]
  - name: rollout.before, with certificates far from their end
    set: {plane: {$SPEC/rollout/before/certificatesExpiryDays: 30}}
    machines: [0, 0]
    files: may
  - name: a variable's default, which a stored Cluster keeps
    set: {class: {/spec/variables/0/schema/openAPIV3Schema/default: hi}}
    machines: [0, 0]
    files: may
  - name: a variable's value
    set: {shop: {/spec/topology/variables: [{name: greeting, value: welcome}]}}
    machines: [2, 2]

- name: upgrades
  given: {shop: {$WEB/replicas: 1, /spec/topology/workers/machineDeployments/1: {class: small, name: jobs, replicas: 1}}}
  edits:
  - name: an upgrade with a deferred deployment
    set:
      shop: {/spec/topology/version: v1.33.2, $WEB/metadata/annotations: {topology.cluster.x-k8s.io/defer-upgrade: ""}}
    machines: [2, 2]
  - name: a deferred deployment's failure domain
    set: {shop: {$WEB/failureDomain: north}}
    machines: [0, 0]
    files: may
  - name: defer-upgrade, lifted
    set: {shop: {$WEB/metadata: null}}
    machines: [1, 1]
    files: may
  - name: an upgrade behind a before-upgrade annotation
    set:
      shop:
        /spec/topology/version: v1.34.0
        /metadata/annotations: {before-upgrade.hook.cluster.cluster.x-k8s.io/backup: ""}
    machines: [0, 0]
  - name: the before-upgrade annotation, lifted, with a hold on the sequence
    set:
      shop:
        /metadata/annotations: null
        $WEB/metadata/annotations: {topology.cluster.x-k8s.io/hold-upgrade-sequence: ""}
    machines: [1, 1]
    files: may
  - name: hold-upgrade-sequence, lifted
    set: {shop: {$WEB/metadata: null}}
    machines: [2, 2]
    files: may

- name: sizes
  edits:
  - name: more replicas
    set: {shop: {$WEB/replicas: 4}}
    machines: [2, 0]
  - name: fewer replicas and a new template at once
    set: {shop: {$WEB/replicas: 3, $WEB/failureDomain: north}}
    machines: [3, 4]
  - name: replicas handed to the autoscaler
    set:
      shop:
        $WEB/replicas: null
        $WEB/metadata/annotations:
          cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "1"
          cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "2"
    machines: [0, 1]
  - name: an autoscaled deployment's template
    set: {boot: {$SPEC/preKubeadmCommands: [sync]}}
    machines: [2, 2]
    files: may
  - name: replicas taken back from the autoscaler
    set: {shop: {$WEB/replicas: 3, $WEB/metadata: null}}
    machines: [1, 0]
    files: may
  - name: a deployment's replicas, dropped
    set: {shop: {$WEB/replicas: null}}
    machines: [0, 2]
  - name: a renamed deployment
    set: {shop: {$WEB/name: www}}
    machines: [1, 1]
  - name: a new deployment without machines
    set: {shop: {/spec/topology/workers/machineDeployments/1: {class: large, name: jobs, replicas: 0}}}
    machines: [0, 0]
  - name: the template of a deployment without machines
    set: {large-machine: {$SPEC/backend/inMemory/vm/provisioning/startupDuration: 2ms}}
    machines: [0, 0]
  - name: removed deployments
    set: {shop: {/spec/topology/workers: null}}
    machines: [0, 1]

- name: in-place
  edits:
  - name: labels and annotations
    set:
      shop:
        /spec/topology/controlPlane/metadata: {labels: {tier: gold}, annotations: {owner: payments}}
        $WEB/metadata: {labels: {tier: gold}, annotations: {owner: payments}}
    machines: [0, 0]
  - name: timeouts and minReadySeconds
    set:
      shop:
        /spec/topology/controlPlane/deletion/nodeDrainTimeoutSeconds: 60
        $WEB/deletion: {nodeDeletionTimeoutSeconds: 60, order: Oldest}
        $WEB/minReadySeconds: 1
    machines: [0, 0]
  - name: taints
    set: {shop: {$WEB/taints: [{key: example.com/batch, effect: PreferNoSchedule, propagation: Always}]}}
    machines: [0, 0]
  - name: a health check
    set: {class: {/spec/workers/machineDeployments/0/healthCheck/checks/nodeStartupTimeoutSeconds: 900}}
    machines: [0, 0]
  - name: another owner's label, which a patch reads
    others: {metadata: {labels: {team: red}}}
    set: {shop: {/metadata/annotations: {example.com/note: kept}}}
    machines: [0, 0]
  - name: another worker class
    set: {shop: {$WEB/class: large}}
    machines: [2, 2]
  - name: a patch that is removed
    set: {class: {/spec/patches/1: null}}
    machines: [2, 2]

- name: holds
  given: {shop: {$WEB/replicas: 1, /spec/topology/workers/machineDeployments/1: {class: large, name: jobs, replicas: 1}}}
  edits:
  - name: a new template under OnDelete
    set: {shop: {$WEB/rollout/strategy/type: OnDelete, $WEB/failureDomain: north}}
    machines: [0, 0]
  - name: an upgrade that sticks at a deployment under OnDelete
    set: {shop: {/spec/topology/version: v1.33.2}}
    machines: [1, 1]
  - name: OnDelete, lifted
    set: {shop: {$WEB/rollout: null}}
    machines: [2, 2]
    files: may
  - name: an edit to a paused Cluster
    set: {shop: {/spec/paused: true, $WEB/failureDomain: south}}
    machines: [0, 0]
  - name: paused, lifted
    set: {shop: {/spec/paused: null}}
    machines: [1, 1]
    files: may

- name: chain
  only: Stock
  given:
    class: {/spec/kubernetesVersions: [v1.33.1, v1.34.0, v1.35.0]}
    shop: {$WEB/replicas: 1}
  edits:
  - name: an upgrade over two minor versions
    set: {shop: {/spec/topology/version: v1.35.0}}
    machines: [3, 3]

- name: move-faithful
  given: &v1beta1
    class:
      /spec/controlPlane/templateRef/apiVersion: controlplane.cluster.x-k8s.io/v1beta1
      /spec/workers/machineDeployments/0/bootstrap/templateRef/apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
      /spec/workers/machineDeployments/1/bootstrap/templateRef/apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
      /spec/patches/1/definitions/0/selector/apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
    plane:
      /apiVersion: controlplane.cluster.x-k8s.io/v1beta1
      /metadata/name: plane
      $SPEC:
        remediationStrategy: {minHealthyPeriod: 2h}
        kubeadmConfigSpec:
          users: []
          clusterConfiguration:
            clusterName: shop
            apiServer:
              timeoutForControlPlane: 20m
              extraArgs: {v: "2", profiling: "false"}
              extraVolumes: [{name: audit, hostPath: /audit, mountPath: /audit, readOnly: false}]
          initConfiguration: &old-node {nodeRegistration: {kubeletExtraArgs: {v: "2", max-pods: "50"}}}
          joinConfiguration: *old-node
    boot:
      /apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
      $SPEC: {useExperimentalRetryJoin: true, joinConfiguration: {<<: *old-node, discovery: {timeout: 7m}}}
  edits:
  - name: the kubeadm templates move to v1beta2 under their names, with the same meaning
    set:
      class: &class-v1beta2
        /spec/controlPlane/templateRef/apiVersion: controlplane.cluster.x-k8s.io/v1beta2
        /spec/workers/machineDeployments/0/bootstrap/templateRef/apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
        /spec/workers/machineDeployments/1/bootstrap/templateRef/apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
        /spec/patches/1/definitions/0/selector/apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
      plane:
        <<: &plane-v1beta2
          /apiVersion: controlplane.cluster.x-k8s.io/v1beta2
          $SPEC/remediationStrategy: null
          $SPEC/remediation: {minHealthyPeriodSeconds: 7200}
          $KUBEADM:
            clusterConfiguration:
              apiServer:
                extraArgs: [{name: profiling, value: "false"}, {name: v, value: "2"}]
                extraVolumes: [{name: audit, hostPath: /audit, mountPath: /audit}]
            initConfiguration: &new-node
              nodeRegistration: &kubelet {kubeletExtraArgs: [{name: max-pods, value: "50"}, {name: v, value: "2"}]}
              timeouts: {controlPlaneComponentHealthCheckSeconds: 1200}
            joinConfiguration: *new-node
        /metadata/name: plane
      boot: &boot-v1beta2
        /apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
        $SPEC: {joinConfiguration: {nodeRegistration: *kubelet, timeouts: {tlsBootstrapSeconds: 420}}}
    machines: [0, 0]
  - name: the move is reverted
    set: *v1beta1
    machines: [0, 0]

- name: move-faulty
  given: *v1beta1
  edits:
  - name: the move to v1beta2 writes out a `false`, and loses one of the workers' arguments
    set:
      class: *class-v1beta2
      plane: {<<: *plane-v1beta2, $KUBEADM/clusterConfiguration/apiServer/extraVolumes/0/readOnly: false}
      boot: {<<: *boot-v1beta2, $SPEC/joinConfiguration/nodeRegistration/kubeletExtraArgs/0: null}
    machines: [3, 3]

- name: move-unsorted
  given: *v1beta1
  edits:
  - name: the move to v1beta2 keeps the arguments in the order in which they were written
    set:
      # Under its old name, the class's own template would be sorted by its first apply at v1beta2.
      class: &class-with-new-boot
        <<: *class-v1beta2
        /spec/workers/machineDeployments/0/bootstrap/templateRef/name: boot-2
        /spec/workers/machineDeployments/1/bootstrap/templateRef/name: boot-2
      plane:
        <<: *plane-v1beta2
        $KUBEADM/clusterConfiguration/apiServer/extraArgs: [{name: v, value: "2"}, {name: profiling, value: "false"}]
      boot:
        <<: *boot-v1beta2
        /metadata/name: boot-2
        $SPEC/joinConfiguration/nodeRegistration/kubeletExtraArgs: [{name: v, value: "2"}, {name: max-pods, value: "50"}]
    machines: [3, 3]

- name: move-timeout
  given: *v1beta1
  edits:
  - name: the move to v1beta2 leaves out the workers' timeout, which their template then keeps
    set:
      class: *class-with-new-boot
      plane: *plane-v1beta2
      boot: {<<: *boot-v1beta2, /metadata/name: boot-2, $SPEC/joinConfiguration/timeouts: null}
    machines: [0, 0]
