apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata: {name: class, namespace: team}
spec:
  infrastructure:
    templateRef: {apiVersion: infra.example.com/v1beta2, kind: CloudClusterTemplate, name: cloud}
  controlPlane:
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, name: plane}
    machineInfrastructure:
      templateRef: {apiVersion: infra.example.com/v1beta2, kind: CloudMachineTemplate, name: plane-machine}
  workers:
    machineDeployments:
    - class: general
      bootstrap:
        templateRef: &boot {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: boot}
      infrastructure:
        templateRef: {apiVersion: infra.example.com/v1beta2, kind: CloudMachineTemplate, name: general-machine}
    - class: gpu-large
      bootstrap:
        templateRef: *boot
      infrastructure:
        templateRef: {apiVersion: infra.example.com/v1beta2, kind: CloudMachineTemplate, name: gpu-machine}
    machinePools:
    - class: spot
      bootstrap:
        templateRef: *boot
      infrastructure:
        templateRef: {apiVersion: infra.example.com/v1beta2, kind: CloudMachinePoolTemplate, name: spot-machine}
---
apiVersion: infra.example.com/v1beta2
kind: CloudClusterTemplate
metadata: {name: cloud, namespace: team}
spec: {template: {spec: {region: north, tags: {team: red, tier: gold}, zones: [a, b]}}}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata: {name: plane, namespace: team}
spec: {template: {spec: {kubeadmConfigSpec: {files: [{path: /etc/motd, content: hello}]}}}}
---
apiVersion: infra.example.com/v1beta2
kind: CloudMachineTemplate
metadata: {name: plane-machine, namespace: team}
spec: {template: {spec: {size: medium}}}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: boot, namespace: team}
spec: {template: {spec: {preKubeadmCommands: [sync]}}}
---
apiVersion: infra.example.com/v1beta2
kind: CloudMachineTemplate
metadata: {name: general-machine, namespace: team}
spec: {template: {spec: {size: small}}}
---
apiVersion: infra.example.com/v1beta2
kind: CloudMachineTemplate
metadata: {name: gpu-machine, namespace: team}
spec: {template: {spec: {size: huge}}}
---
apiVersion: infra.example.com/v1beta2
kind: CloudMachinePoolTemplate
metadata: {name: spot-machine, namespace: team}
spec: {template: {spec: {size: tiny}}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: shop, namespace: team}
spec:
  clusterNetwork: {pods: {cidrBlocks: [10.0.0.0/16]}}
  topology:
    classRef: {name: class}
    version: v1.33.1
    controlPlane: {replicas: 3}
    workers:
      machineDeployments:
      - {class: general, name: web, replicas: 4}
      - {class: gpu-large, name: train, replicas: 2}
      machinePools:
      - {class: spot, name: batch, replicas: 7}
