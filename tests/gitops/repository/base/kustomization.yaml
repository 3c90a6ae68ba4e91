resources: [widgets.yaml]
