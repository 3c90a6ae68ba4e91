# Names are unique across kinds, so that an edit can give an object by its name alone.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DevClusterTemplate
metadata: {name: cloud}
spec: {template: {spec: {backend: {inMemory: {}}}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DevMachineTemplate
metadata: {name: plane-machine}
spec: {template: {spec: {backend: {inMemory: {vm: {provisioning: {startupDuration: 1ms}}}}}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DevMachineTemplate
metadata: {name: small-machine}
spec: {template: {spec: {backend: {inMemory: {vm: {provisioning: {startupDuration: 1ms}}}}}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DevMachineTemplate
metadata: {name: large-machine}
spec: {template: {spec: {backend: {inMemory: {vm: {provisioning: {startupDuration: 99ms}}}}}}}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata: {name: plane}
spec:
  template:
    metadata:
      annotations:
        # The in-memory backend cannot update it.
        controlplane.cluster.x-k8s.io/skip-coredns: ""
    spec:
      kubeadmConfigSpec:
        preKubeadmCommands: [swapoff -a]
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: boot}
spec: {template: {spec: {preKubeadmCommands: [swapoff -a]}}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata: {name: class}
spec:
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: DevClusterTemplate, name: cloud}
  controlPlane:
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, name: plane}
    machineInfrastructure:
      templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: DevMachineTemplate, name: plane-machine}
  workers:
    machineDeployments:
    - class: small
      bootstrap: &boot
        templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: boot}
      infrastructure:
        templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: DevMachineTemplate, name: small-machine}
    - class: large
      bootstrap: *boot
      infrastructure:
        templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: DevMachineTemplate, name: large-machine}
  variables:
  - {name: greeting, required: false, schema: {openAPIV3Schema: {type: string, default: hello}}}
  patches:
  - name: azure-json
    external:
      generatePatchesExtension: generate.wasm
      settings: {module: azure_json.wasm}
  - name: greet
    definitions:
    - selector:
        apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
        kind: KubeadmConfigTemplate
        matchResources: {machineDeploymentClass: {names: ["*"]}}
      jsonPatches:
      - op: add
        path: /spec/template/spec/postKubeadmCommands
        valueFrom:
          template: '["echo {{ .greeting }} {{ .builtin.cluster.metadata.labels.team }}"]'
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: shop
spec:
  topology:
    classRef: {name: class}
    version: v1.33.1
    controlPlane: {replicas: 1}
    workers:
      machineDeployments:
      - {class: small, name: web, replicas: 2}
