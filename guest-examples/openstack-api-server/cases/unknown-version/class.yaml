apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: v1alpha7
spec:
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1alpha7, kind: OpenStackClusterTemplate, name: v1alpha7}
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
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha7
kind: OpenStackClusterTemplate
metadata:
  name: v1alpha7
spec:
  template:
    spec:
      identityRef: {type: Secret, name: cloud-config, cloudName: openstack}
