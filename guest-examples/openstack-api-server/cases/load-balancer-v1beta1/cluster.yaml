apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: demo
spec:
  topology:
    classRef:
      name: v1beta1
    version: v1.33.1
    controlPlane:
      replicas: 3
    variables:
    - name: apiServer
      value:
        port: 443
        managedLoadBalancer:
          allowedCIDRs: [192.0.2.0/24]
          monitor: {delay: 10}
          subnets:
          - filter: {name: api}
