# The base is included so that its extension can run the modules if you go back to the stock topology controller.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../base
- rbac.yaml
- certificate.yaml
- deployment.yaml
- webhook.yaml
