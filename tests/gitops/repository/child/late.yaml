# A Kustomization that comes before this one takes its values from here.
apiVersion: v1
kind: ConfigMap
metadata: {name: late, namespace: flux-system}
data: {FROM_CONFIG_MAP: "${SHADE}", INLINE: overridden, FROM_SECRET: overridden}
