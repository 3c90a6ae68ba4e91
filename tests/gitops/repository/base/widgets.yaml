apiVersion: example.com/v1
kind: Widget
metadata: {name: first}
spec: {order: [base]}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: second}
spec:
  removed: soon
  containers:
  - {name: web, image: web:v0}
  - {name: cache, image: cache:v0}
