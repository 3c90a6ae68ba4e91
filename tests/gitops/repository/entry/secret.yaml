apiVersion: v1
kind: Secret
metadata: {name: secret, namespace: flux-system}
data: {FROM_SECRET: ZGVjb2RlZA==, BOTH: ZGF0YQ==}
stringData: {BOTH: string data}
