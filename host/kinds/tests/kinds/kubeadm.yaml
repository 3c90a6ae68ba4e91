# Merge patches to the spec of a sound KubeadmControlPlane with one replica. tests/e2e/kubeadm.rs tries them on the real one.
accepted:
- kubeadmConfigSpec: {files: [{path: /a, content: x}, {path: /b, contentFrom: {secret: {name: s, key: k}}}]}
- kubeadmConfigSpec: {users: [{name: a, passwd: x, inactive: true}], bootCommands: [sync]}
- kubeadmConfigSpec: {format: ignition, files: [{path: /a, encoding: base64}], ignition: {containerLinuxConfig: {strict: true}}}
- kubeadmConfigSpec: {clusterConfiguration: {dns: {imageTag: v1.11.3}, etcd: {local: {imageTag: custom}}}}
- kubeadmConfigSpec:
    initConfiguration: &timeout {timeouts: {controlPlaneComponentHealthCheckSeconds: 60}}
    joinConfiguration: *timeout
- {replicas: 2, kubeadmConfigSpec: {clusterConfiguration: {etcd: {external: &etcd {endpoints: [a], caFile: b, certFile: c, keyFile: d}}}}}
- {replicas: 3, rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0}}}}
- rollout: {strategy: {rollingUpdate: {maxSurge: 1}}}
- machineNaming: {template: "cp-{{ .random }}"}
- {rollout: {before: {certificatesExpiryDays: 30}}, kubeadmConfigSpec: {clusterConfiguration: {certificateValidityPeriodDays: 31}}}
refused:
- kubeadmConfigSpec: {preKubeadmComands: [sync]}
- kubeadmConfigSpec: {clusterConfiguration: {apiServer: {extraArgs: {v: "2"}}}}
- kubeadmConfigSpec: {clusterConfiguration: {apiServer: {extraArgs: [{name: v, value: "1"}, {name: v, value: "2"}]}}}
- kubeadmConfigSpec: {files: []}
- kubeadmConfigSpec: {files: [{path: /a, permissions: 420}]}
- kubeadmConfigSpec: {files: [{path: /a}, {path: /a}]}
- kubeadmConfigSpec: {files: [{path: /a, content: x, contentFrom: {secret: {name: s, key: k}}}]}
- kubeadmConfigSpec: {users: [{name: a, passwd: x, passwdFrom: {secret: {name: s, key: k}}}]}
- kubeadmConfigSpec: {ignition: {containerLinuxConfig: {strict: true}}}
- kubeadmConfigSpec: {format: ignition, users: [{name: a, inactive: true}]}
- kubeadmConfigSpec: {format: ignition, files: [{path: /a, encoding: gzip}]}
- kubeadmConfigSpec: {format: ignition, bootCommands: [sync]}
- kubeadmConfigSpec: {format: ignition, diskSetup: {partitions: [{device: a, layout: true, tableType: mbr}]}}
- kubeadmConfigSpec: {format: ignition, diskSetup: {filesystems: [{device: a, filesystem: ext4, partition: any}]}}
- kubeadmConfigSpec: {diskSetup: {partitions: [{device: a, diskLayout: [{percentage: 60}, {percentage: 50}]}]}}
- kubeadmConfigSpec:
    joinConfiguration: {discovery: {file: {kubeConfigPath: /a, kubeConfig: {user: {authProvider: {name: a}, exec: {command: b}}}}}}
- kubeadmConfigSpec: {initConfiguration: *timeout}
- kubeadmConfigSpec: {clusterConfiguration: {etcd: {local: {dataDir: /a}, external: *etcd}}}
- kubeadmConfigSpec: {clusterConfiguration: {dns: {imageTag: latest}}}
- kubeadmConfigSpec: {clusterConfiguration: {etcd: {local: {imageTag: 3.5+build}}}}
- replicas: 0
- replicas: 2
- rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0}}}
- rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 2}}}
- machineNaming: {template: cp}
- kubeadmConfigSpec: {clusterConfiguration: {certificateValidityPeriodDays: 100, caCertificateValidityPeriodDays: 99}}
- {rollout: {before: {certificatesExpiryDays: 30}}, kubeadmConfigSpec: {clusterConfiguration: {certificateValidityPeriodDays: 30}}}
