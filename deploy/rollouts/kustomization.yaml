# It needs nothing from ../base, and can be installed beside it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- rbac.yaml
- dry-run-policy.yaml
- certificate.yaml
- deployment.yaml
- extension-config.yaml
