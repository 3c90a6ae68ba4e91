apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: demo
spec:
  topology:
    classRef: {name: demo}
    version: v1.33.1
    workers:
      machineDeployments:
      - {class: worker, name: md-0}
    variables:
    - name: users
      value:
      - {name: ops, sshAuthorizedKeys: ["ssh-ed25519 AAAA note: my laptop"]}
