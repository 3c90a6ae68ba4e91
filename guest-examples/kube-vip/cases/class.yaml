apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: demo
spec:
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: MetalClusterTemplate, name: demo}
  controlPlane:
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, name: demo}
    machineInfrastructure:
      templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: MetalMachineTemplate, name: demo}
  patches:
  - name: kube-vip
    external:
      generatePatchesExtension: generate.wasm
      discoverVariablesExtension: discover.wasm
      settings:
        module: kube_vip.wasm
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: MetalClusterTemplate
metadata:
  name: demo
spec:
  template:
    spec:
      controlPlaneEndpoint: {host: 192.0.2.10, port: 6443}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: MetalMachineTemplate
metadata:
  name: demo
spec:
  template:
    spec:
      size: small
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata:
  name: demo
spec:
  template:
    spec:
      kubeadmConfigSpec:
        preKubeadmCommands: [swapoff -a]
