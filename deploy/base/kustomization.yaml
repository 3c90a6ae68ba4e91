apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- module-owner-policy.yaml
- rbac.yaml
- certificate.yaml
- deployment.yaml
- extension-config.yaml
- name-webhook.yaml
