apiVersion: example.com/v1
kind: Widget
metadata: {name: values}
spec:
  precedence: ${INLINE} ${FROM_SECRET} ${BOTH} ${FROM_CONFIG_MAP}
  number: ${COUNT}
  quotedNumber: "${COUNT}"
  numberKeptAsText: ${QUOTE}${COUNT}${QUOTE}
  switch: ${SWITCH}
  empty: ${EMPTY}
  lines: ${LINES}
  operators: ${INLINE^^} ${INLINE:1:-1} ${INLINE/in/on} ${INLINE%line} ${#INLINE} ${EMPTY:-${INLINE}!}
  ${INLINE}: as a key
  long: a text that is long enough to be folded into two lines, ${EMPTY:=with a default of several words} in the fold
  script: |
    echo $HOME $${HOME} $$ ${INLINE}
    ---
    echo done
---
apiVersion: example.com/v1
kind: Widget
metadata:
  name: opted-out
  annotations: {kustomize.toolkit.fluxcd.io/substitute: disabled}
spec: {text: "${INLINE} ${not valid"}
