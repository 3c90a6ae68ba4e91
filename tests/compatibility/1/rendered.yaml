apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  labels:
    cluster.x-k8s.io/cluster-name: broken
    topology.cluster.x-k8s.io/owned: ""
  name: broken
  namespace: default
spec:
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: broken-pzn25
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: AzureCluster
    name: broken-wvb4w
  topology:
    classRef:
      name: azure
    controlPlane:
      replicas: 3
    variables:
    - name: workerSize
      value: Standard_D2s_v5
    version: v1.33.1
    workers:
      machineDeployments:
      - class: worker
        name: web
        replicas: 5
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureCluster
metadata:
  annotations:
    cluster.x-k8s.io/cloned-from-groupkind: AzureClusterTemplate.infrastructure.cluster.x-k8s.io
    cluster.x-k8s.io/cloned-from-name: azure
  labels:
    cluster.x-k8s.io/cluster-name: broken
    topology.cluster.x-k8s.io/owned: ""
  name: broken-wvb4w
  namespace: default
spec:
  location: westeurope
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  annotations:
    cluster.x-k8s.io/cloned-from-groupkind: KubeadmControlPlaneTemplate.controlplane.cluster.x-k8s.io
    cluster.x-k8s.io/cloned-from-name: control-plane
  labels:
    cluster.x-k8s.io/cluster-name: broken
    topology.cluster.x-k8s.io/owned: ""
  name: broken-pzn25
  namespace: default
spec:
  kubeadmConfigSpec:
    files:
    - contentFrom:
        secret:
          key: control-plane-azure.json
          name: broken-qz6sc-azure-json
      owner: root:root
      path: /etc/kubernetes/azure.json
      permissions: "0644"
    preKubeadmCommands:
    - swapoff -a
  machineTemplate:
    metadata:
      labels:
        cluster.x-k8s.io/cluster-name: broken
        topology.cluster.x-k8s.io/owned: ""
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AzureMachineTemplate
        name: broken-qz6sc
  replicas: 3
  version: v1.33.1
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureMachineTemplate
metadata:
  annotations:
    cluster.x-k8s.io/cloned-from-groupkind: AzureMachineTemplate.infrastructure.cluster.x-k8s.io
    cluster.x-k8s.io/cloned-from-name: control-plane
  labels:
    cluster.x-k8s.io/cluster-name: broken
    topology.cluster.x-k8s.io/owned: ""
  name: broken-qz6sc
  namespace: default
spec:
  template:
    spec:
      vmSize: Standard_D4s_v5
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  labels:
    cluster.x-k8s.io/cluster-name: broken
    topology.cluster.x-k8s.io/deployment-name: web
    topology.cluster.x-k8s.io/owned: ""
  name: broken-web-f4lrh
  namespace: default
spec:
  clusterName: broken
  replicas: 5
  selector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: broken
      topology.cluster.x-k8s.io/deployment-name: web
      topology.cluster.x-k8s.io/owned: ""
  template:
    metadata:
      labels:
        cluster.x-k8s.io/cluster-name: broken
        topology.cluster.x-k8s.io/deployment-name: web
        topology.cluster.x-k8s.io/owned: ""
    spec:
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: KubeadmConfigTemplate
          name: broken-web-9mpxp
      clusterName: broken
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AzureMachineTemplate
        name: broken-web-k4c5m
      version: v1.33.1
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  annotations:
    cluster.x-k8s.io/cloned-from-groupkind: KubeadmConfigTemplate.bootstrap.cluster.x-k8s.io
    cluster.x-k8s.io/cloned-from-name: worker
  labels:
    cluster.x-k8s.io/cluster-name: broken
    topology.cluster.x-k8s.io/deployment-name: web
    topology.cluster.x-k8s.io/owned: ""
  name: broken-web-9mpxp
  namespace: default
spec:
  template:
    spec:
      files:
      - contentFrom:
          secret:
            key: worker-node-azure.json
            name: broken-web-k4c5m-azure-json
        owner: root:root
        path: /etc/kubernetes/azure.json
        permissions: "0644"
      preKubeadmCommands:
      - swapoff -a
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureMachineTemplate
metadata:
  annotations:
    cluster.x-k8s.io/cloned-from-groupkind: AzureMachineTemplate.infrastructure.cluster.x-k8s.io
    cluster.x-k8s.io/cloned-from-name: worker
  labels:
    cluster.x-k8s.io/cluster-name: broken
    topology.cluster.x-k8s.io/deployment-name: web
    topology.cluster.x-k8s.io/owned: ""
  name: broken-web-k4c5m
  namespace: default
spec:
  template:
    spec:
      vmSize: Standard_D2s_v5
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  labels:
    cluster.x-k8s.io/cluster-name: held
    topology.cluster.x-k8s.io/owned: ""
  name: held
  namespace: default
spec:
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: held-zvp5d
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: AzureCluster
    name: held-f25cm
  topology:
    classRef:
      name: azure
    controlPlane:
      replicas: 3
    variables:
    - name: workerSize
      value: Standard_D2s_v5
    version: v1.33.1
    workers:
      machineDeployments:
      - class: worker
        metadata:
          annotations:
            topology.cluster.x-k8s.io/defer-upgrade: ""
        name: web
        replicas: 5
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureCluster
metadata:
  annotations:
    cluster.x-k8s.io/cloned-from-groupkind: AzureClusterTemplate.infrastructure.cluster.x-k8s.io
    cluster.x-k8s.io/cloned-from-name: azure
  labels:
    cluster.x-k8s.io/cluster-name: held
    topology.cluster.x-k8s.io/owned: ""
  name: held-f25cm
  namespace: default
spec:
  location: westeurope
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  annotations:
    cluster.x-k8s.io/cloned-from-groupkind: KubeadmControlPlaneTemplate.controlplane.cluster.x-k8s.io
    cluster.x-k8s.io/cloned-from-name: control-plane
  labels:
    cluster.x-k8s.io/cluster-name: held
    topology.cluster.x-k8s.io/owned: ""
  name: held-zvp5d
  namespace: default
spec:
  kubeadmConfigSpec:
    files:
    - contentFrom:
        secret:
          key: control-plane-azure.json
          name: held-9nqzm-azure-json
      owner: root:root
      path: /etc/kubernetes/azure.json
      permissions: "0644"
    preKubeadmCommands:
    - swapoff -a
  machineTemplate:
    metadata:
      labels:
        cluster.x-k8s.io/cluster-name: held
        topology.cluster.x-k8s.io/owned: ""
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AzureMachineTemplate
        name: held-9nqzm
  replicas: 3
  version: v1.33.1
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureMachineTemplate
metadata:
  annotations:
    cluster.x-k8s.io/cloned-from-groupkind: AzureMachineTemplate.infrastructure.cluster.x-k8s.io
    cluster.x-k8s.io/cloned-from-name: control-plane
  labels:
    cluster.x-k8s.io/cluster-name: held
    topology.cluster.x-k8s.io/owned: ""
  name: held-9nqzm
  namespace: default
spec:
  template:
    spec:
      vmSize: Standard_D4s_v5
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  labels:
    cluster.x-k8s.io/cluster-name: held
    topology.cluster.x-k8s.io/deployment-name: web
    topology.cluster.x-k8s.io/owned: ""
  name: held-web-bbdnt
  namespace: default
spec:
  clusterName: held
  replicas: 5
  selector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: held
      topology.cluster.x-k8s.io/deployment-name: web
      topology.cluster.x-k8s.io/owned: ""
  template:
    metadata:
      labels:
        cluster.x-k8s.io/cluster-name: held
        topology.cluster.x-k8s.io/deployment-name: web
        topology.cluster.x-k8s.io/owned: ""
    spec:
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: KubeadmConfigTemplate
          name: held-web-4ttb5
      clusterName: held
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AzureMachineTemplate
        name: held-web-pdlmm
      version: v1.33.1
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  annotations:
    cluster.x-k8s.io/cloned-from-groupkind: KubeadmConfigTemplate.bootstrap.cluster.x-k8s.io
    cluster.x-k8s.io/cloned-from-name: worker
  labels:
    cluster.x-k8s.io/cluster-name: held
    topology.cluster.x-k8s.io/deployment-name: web
    topology.cluster.x-k8s.io/owned: ""
  name: held-web-4ttb5
  namespace: default
spec:
  template:
    spec:
      files:
      - contentFrom:
          secret:
            key: worker-node-azure.json
            name: held-web-pdlmm-azure-json
        owner: root:root
        path: /etc/kubernetes/azure.json
        permissions: "0644"
      preKubeadmCommands:
      - swapoff -a
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureMachineTemplate
metadata:
  annotations:
    cluster.x-k8s.io/cloned-from-groupkind: AzureMachineTemplate.infrastructure.cluster.x-k8s.io
    cluster.x-k8s.io/cloned-from-name: worker
  labels:
    cluster.x-k8s.io/cluster-name: held
    topology.cluster.x-k8s.io/deployment-name: web
    topology.cluster.x-k8s.io/owned: ""
  name: held-web-pdlmm
  namespace: default
spec:
  template:
    spec:
      vmSize: Standard_D2s_v5
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  labels:
    cluster.x-k8s.io/cluster-name: shop
    topology.cluster.x-k8s.io/owned: ""
  name: shop
  namespace: default
spec:
  controlPlaneEndpoint:
    host: shop.example.com
    port: 6443
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: shop-5h4sq
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: AzureCluster
    name: shop-j7bh7
  topology:
    classRef:
      name: azure
    controlPlane:
      replicas: 3
    variables:
    - name: workerSize
      value: Standard_D2s_v5
    version: v1.33.1
    workers:
      machineDeployments:
      - class: worker
        name: web
        replicas: 5
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureCluster
metadata:
  annotations:
    cluster.x-k8s.io/cloned-from-groupkind: AzureClusterTemplate.infrastructure.cluster.x-k8s.io
    cluster.x-k8s.io/cloned-from-name: azure
  labels:
    cluster.x-k8s.io/cluster-name: shop
    topology.cluster.x-k8s.io/owned: ""
  name: shop-j7bh7
  namespace: default
spec:
  location: westeurope
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  annotations:
    cluster.x-k8s.io/cloned-from-groupkind: KubeadmControlPlaneTemplate.controlplane.cluster.x-k8s.io
    cluster.x-k8s.io/cloned-from-name: control-plane
  labels:
    cluster.x-k8s.io/cluster-name: shop
    topology.cluster.x-k8s.io/owned: ""
  name: shop-5h4sq
  namespace: default
spec:
  kubeadmConfigSpec:
    files:
    - contentFrom:
        secret:
          key: control-plane-azure.json
          name: shop-2zndl-azure-json
      owner: root:root
      path: /etc/kubernetes/azure.json
      permissions: "0644"
    preKubeadmCommands:
    - swapoff -a
  machineTemplate:
    metadata:
      labels:
        cluster.x-k8s.io/cluster-name: shop
        topology.cluster.x-k8s.io/owned: ""
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AzureMachineTemplate
        name: shop-2zndl
  replicas: 3
  version: v1.33.1
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureMachineTemplate
metadata:
  annotations:
    cluster.x-k8s.io/cloned-from-groupkind: AzureMachineTemplate.infrastructure.cluster.x-k8s.io
    cluster.x-k8s.io/cloned-from-name: control-plane
  labels:
    cluster.x-k8s.io/cluster-name: shop
    topology.cluster.x-k8s.io/owned: ""
  name: shop-2zndl
  namespace: default
spec:
  template:
    spec:
      vmSize: Standard_D4s_v5
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  labels:
    cluster.x-k8s.io/cluster-name: shop
    topology.cluster.x-k8s.io/deployment-name: web
    topology.cluster.x-k8s.io/owned: ""
  name: shop-web-b8s5w
  namespace: default
spec:
  clusterName: shop
  replicas: 5
  selector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: shop
      topology.cluster.x-k8s.io/deployment-name: web
      topology.cluster.x-k8s.io/owned: ""
  template:
    metadata:
      labels:
        cluster.x-k8s.io/cluster-name: shop
        topology.cluster.x-k8s.io/deployment-name: web
        topology.cluster.x-k8s.io/owned: ""
    spec:
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: KubeadmConfigTemplate
          name: shop-web-mglxv
      clusterName: shop
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AzureMachineTemplate
        name: shop-web-xkf46
      version: v1.33.1
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  annotations:
    cluster.x-k8s.io/cloned-from-groupkind: KubeadmConfigTemplate.bootstrap.cluster.x-k8s.io
    cluster.x-k8s.io/cloned-from-name: worker
  labels:
    cluster.x-k8s.io/cluster-name: shop
    topology.cluster.x-k8s.io/deployment-name: web
    topology.cluster.x-k8s.io/owned: ""
  name: shop-web-mglxv
  namespace: default
spec:
  template:
    spec:
      files:
      - contentFrom:
          secret:
            key: worker-node-azure.json
            name: shop-web-xkf46-azure-json
        owner: root:root
        path: /etc/kubernetes/azure.json
        permissions: "0644"
      preKubeadmCommands:
      - swapoff -a
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureMachineTemplate
metadata:
  annotations:
    cluster.x-k8s.io/cloned-from-groupkind: AzureMachineTemplate.infrastructure.cluster.x-k8s.io
    cluster.x-k8s.io/cloned-from-name: worker
  labels:
    cluster.x-k8s.io/cluster-name: shop
    topology.cluster.x-k8s.io/deployment-name: web
    topology.cluster.x-k8s.io/owned: ""
  name: shop-web-xkf46
  namespace: default
spec:
  template:
    spec:
      vmSize: Standard_D2s_v5
