apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: azure
spec:
  infrastructure:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: AzureClusterTemplate
      name: azure
  controlPlane:
    templateRef:
      apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      kind: KubeadmControlPlaneTemplate
      name: control-plane
    machineInfrastructure:
      templateRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
        kind: AzureMachineTemplate
        name: control-plane
  workers:
    machineDeployments:
    - class: worker
      bootstrap:
        templateRef:
          apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
          kind: KubeadmConfigTemplate
          name: worker
      infrastructure:
        templateRef:
          apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
          kind: AzureMachineTemplate
          name: worker
  variables:
  - name: workerSize
    required: false
    schema:
      openAPIV3Schema:
        type: string
        default: Standard_D2s_v5
  patches:
  - name: worker-size
    definitions:
    - selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
        kind: AzureMachineTemplate
        matchResources:
          machineDeploymentClass:
            names: [worker]
      jsonPatches:
      - op: replace
        path: /spec/template/spec/vmSize
        valueFrom:
          variable: workerSize
  - name: azure-json
    external:
      generatePatchesExtension: generate.wasm
      settings:
        module: configmap://default/rust-371f93908305
        sha256: 371f939083057320cfdbb7df7bd78efa93ef7efbb58639cf2d273851db6b3ff8
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureClusterTemplate
metadata:
  name: azure
spec:
  template:
    spec:
      location: westeurope
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata:
  name: control-plane
spec:
  template:
    spec:
      kubeadmConfigSpec:
        preKubeadmCommands:
        - swapoff -a
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureMachineTemplate
metadata:
  name: control-plane
spec:
  template:
    spec:
      vmSize: Standard_D4s_v5
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: worker
spec:
  template:
    spec:
      preKubeadmCommands:
      - swapoff -a
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureMachineTemplate
metadata:
  name: worker
spec:
  template:
    spec:
      vmSize: Standard_B2s
