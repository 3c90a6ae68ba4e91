apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: flux-system
data:
  IMAGE: ubuntu-2404-r1
  VCENTER: vcenter.example.com
