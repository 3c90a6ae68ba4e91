apiVersion: example.com/v1
kind: Widget
metadata: {name: defaults}
spec: {size: "${SIZE:=small}", bare: "x${UNSET}x", escaped: "$${KEPT}"}
