# The same class on each API version.
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: v1beta1
spec:
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: OpenStackClusterTemplate, name: v1beta1}
  controlPlane:
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: DemoControlPlaneTemplate, name: demo}
  patches:
  - name: api-server
    external:
      generatePatchesExtension: generate.wasm
      discoverVariablesExtension: discover.wasm
      settings:
        module: openstack_api_server.wasm
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackClusterTemplate
metadata:
  name: v1beta1
spec:
  template:
    spec:
      identityRef: {type: Secret, name: cloud-config, cloudName: openstack}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: v1beta2
spec:
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: OpenStackClusterTemplate, name: v1beta2}
  controlPlane:
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: DemoControlPlaneTemplate, name: demo}
  patches:
  - name: api-server
    external:
      generatePatchesExtension: generate.wasm
      discoverVariablesExtension: discover.wasm
      settings:
        module: openstack_api_server.wasm
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: OpenStackClusterTemplate
metadata:
  name: v1beta2
spec:
  template:
    spec:
      identityRef: {type: Secret, name: cloud-config, cloudName: openstack}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: DemoControlPlaneTemplate
metadata:
  name: demo
spec:
  template:
    spec:
      tier: standard
