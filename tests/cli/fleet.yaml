apiVersion: v1
kind: Namespace
metadata: {name: default}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: metal
  annotations: {owner: platform}
spec:
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: RackClusterTemplate, name: site}
  controlPlane:
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, name: plane}
    machineInfrastructure:
      templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: RackMachineTemplate, name: server}
  workers:
    machineDeployments:
    - class: general
      bootstrap:
        templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: join}
      infrastructure:
        templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: RackMachineTemplate, name: server}
  variables:
  - name: disks
    required: false
    schema:
      openAPIV3Schema: {type: integer, default: 2, description: Per server}
  - name: vault
    required: false
    schema:
      openAPIV3Schema: {type: string}
  patches:
  - name: disks
    description: Sets the disks
    definitions:
    - selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: RackMachineTemplate
        matchResources: {machineDeploymentClass: {names: [general]}}
      jsonPatches:
      - {op: replace, path: /spec/template/spec/disks, valueFrom: {variable: disks}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: RackClusterTemplate
metadata: {name: site}
spec: {template: {spec: {room: basement}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: RackMachineTemplate
metadata: {name: server}
spec: {template: {spec: {image: debian-12, disks: 1}}}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata: {name: plane}
spec: {template: {spec: {kubeadmConfigSpec: {preKubeadmCommands: [echo plane]}}}}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: join}
spec: {template: {spec: {preKubeadmCommands: [echo join]}}}
---
apiVersion: addons.cluster.x-k8s.io/v1alpha1
kind: HelmChartProxy
metadata: {name: network}
spec: {chartName: calico, version: 3.30.0}
---
apiVersion: v1
kind: Secret
metadata: {name: pull}
stringData: {login: first-word}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: by-hand}
spec: {clusterName: legacy, replicas: 6, template: {spec: {version: v1.31.2}}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: depot
  labels: {network: calico}
  annotations: {team: logistics}
  finalizers: [example.com/backup]
spec:
  clusterNetwork:
    pods: {cidrBlocks: [172.16.0.0/16]}
  controlPlaneEndpoint: {host: depot.example.com, port: 6443}
  topology:
    classRef: {name: metal}
    version: v1.32.4
    controlPlane: {replicas: 3}
    variables: [{name: vault, value: north}]
    workers:
      machineDeployments:
      - {class: general, name: apps, replicas: 4}
