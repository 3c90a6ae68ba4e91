apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: demo
spec:
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: MetalClusterTemplate, name: demo}
  controlPlane:
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta1, kind: KubeadmControlPlaneTemplate, name: demo}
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
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: KubeadmControlPlaneTemplate
metadata:
  name: demo
spec:
  template:
    spec:
      kubeadmConfigSpec:
        preKubeadmCommands: [swapoff -a]
