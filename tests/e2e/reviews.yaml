# Updates that the generator does not make, in the notation of edits.yaml. The Cluster is paused from its start.
- name: a worker class that is in use goes
  edit: {class: {/spec/workers/machineDeployments/0: null}}
  refused: true
- name: an unused worker class goes
  edit: {class: {/spec/workers/machineDeployments/1: null}}
- name: the version in use is not listed
  edit: {class: {/spec/kubernetesVersions: [v1.33.2]}}
  refused: true
- name: the version in use is listed
  edit: {class: {/spec/kubernetesVersions: [v1.33.1, v1.34.0]}}
- name: a template changes its kind
  edit: {class: {/spec/infrastructure/templateRef/kind: OtherTemplate}}
  refused: true
- name: a health check that is in use goes
  given:
    class: {/spec/workers/machineDeployments/0/healthCheck: {checks: {nodeStartupTimeoutSeconds: 60}}}
    shop: {$WEB/healthCheck: {enabled: true}}
  edit: {class: {/spec/workers/machineDeployments/0/healthCheck: null}}
  refused: true
- name: a class autoscales a deployment that has replicas
  edit:
    class:
      /spec/workers/machineDeployments/0/metadata:
        annotations: {cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "1"}
  refused: true
- name: an external patch only validates
  edit: {class: {/spec/patches/0/external: {validateTopologyExtension: validate.wasm}}}
- name: an external patch has no handler
  edit: {class: {/spec/patches/0/external: {settings: {a: b}}}}
  refused: true
- name: a template uses a function that is not repeatable
  edit: {class: {/spec/patches/1/definitions/0/jsonPatches/0/valueFrom/template: "[{{ randInt 1 9 }}]"}}
- name: a new version before there is a control plane
  edit: {shop: {/spec/topology/version: v1.33.2}}
  refused: true
- name: the same with the unsafe annotation
  edit:
    shop:
      /spec/topology/version: v1.31.0
      /metadata/annotations: {unsafe.topology.cluster.x-k8s.io/disable-update-version-check: ""}
- name: a class that does not exist
  edit: {shop: {/spec/topology/classRef/name: absent}}
  refused: true
- name: the topology goes
  edit: {shop: {/spec/topology: null, /spec/infrastructureRef: {apiGroup: example.com, kind: Cloud, name: a}}}
  refused: true
- name: a reference goes
  given: {shop: {/spec/infrastructureRef: {apiGroup: example.com, kind: Cloud, name: a}}}
  edit: {shop: {/spec/infrastructureRef: null}}
  refused: true
- name: a topology comes
  given: {shop: {/spec/topology: null, /spec/infrastructureRef: {apiGroup: example.com, kind: Cloud, name: a}}}
  edit: {shop: {/spec/topology: {classRef: {name: class}, version: v1.33.1}}}
  refused: true
- name: an upgrade concurrency of zero
  edit: {shop: {/metadata/annotations: {topology.cluster.x-k8s.io/upgrade-concurrency: "0"}}}
  refused: true
- name: a variable that is a list has a rule at its top
  edit:
    class:
      /spec/variables:
      - {name: greeting, required: false, schema: {openAPIV3Schema: {type: string, default: hello}}}
      - name: ports
        required: false
        schema:
          openAPIV3Schema:
            {type: array, maxItems: 9, items: {type: integer}, x-kubernetes-validations: [{rule: size(self) > 1}]}
  refused: true
