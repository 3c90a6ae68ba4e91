# The base stays: with its extension running, going back to the stock topology controller is one feature gate.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../base
- rbac.yaml
- certificate.yaml
- deployment.yaml
- webhook.yaml
