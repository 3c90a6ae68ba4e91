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
      - {name: ops, sudo: true, groups: [adm], shell: /bin/bash, sshAuthorizedKeys: [ssh-ed25519 AAAA ops@example.com]}
    - name: trustedCAs
      value:
      - |
        -----BEGIN CERTIFICATE-----
        MIIB
        -----END CERTIFICATE-----
    - name: registryMirrors
      value:
      - {registry: docker.io, url: "https://mirror.example.com/v2/hub", overridePath: true, credentialsFrom: {name: mirror}}
      - {registry: docker.io, url: "http://10.0.0.5:5000"}
      - {registry: _default, url: "https://cache.example.com"}
