apiVersion: apps/v1
kind: Deployment
metadata:
  name: capi-wasm
  namespace: capi-wasm-system
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: capi-wasm
      app.kubernetes.io/component: extension
  template:
    metadata:
      labels:
        app.kubernetes.io/name: capi-wasm
        app.kubernetes.io/component: extension
    spec:
      serviceAccountName: capi-wasm
      # The shutdown delay, and 30 s for calls in progress.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      # A self-hosted cluster that has lost its workers needs this to get new ones.
      tolerations:
      - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      - {key: node-role.kubernetes.io/master, effect: NoSchedule}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: capi-wasm
            app.kubernetes.io/component: extension
      containers:
      - name: host
        image: capi-wasm:0.1.0
        args:
        - serve
        - --listen=:9443
        - --health-listen=:8080
        - --cert-dir=/var/run/capi-wasm/tls
        - --shutdown-delay=5s
        - --deployment=capi-wasm
        - --service=capi-wasm
        - --max-calls=8
        - --max-calls-per-module=2
        - --cache-dir=/var/cache/capi-wasm
        - --shared-namespace=$(POD_NAMESPACE)
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        ports:
        - name: https
          containerPort: 9443
        - name: metrics
          containerPort: 8080
        readinessProbe:
          httpGet:
            path: /readyz
            port: metrics
          periodSeconds: 5
        livenessProbe:
          httpGet:
            path: /healthz
            port: metrics
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 100m
            memory: 256Mi
          # The sum in docs/serving.md. There is no CPU limit, because one looping module would then get every other
          # call throttled.
          limits:
            memory: 4608Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        volumeMounts:
        - name: tls
          mountPath: /var/run/capi-wasm/tls
          readOnly: true
        - name: cache
          mountPath: /var/cache/capi-wasm
      volumes:
      - name: tls
        secret:
          secretName: capi-wasm-tls
      # Pulled modules and compiled code outlive a restart of the container here. Each takes at most 512 MiB, and a
      # little more while an entry is written.
      - name: cache
        emptyDir:
          sizeLimit: 2Gi
---
apiVersion: v1
kind: Service
metadata:
  name: capi-wasm
  namespace: capi-wasm-system
spec:
  selector:
    app.kubernetes.io/name: capi-wasm
    app.kubernetes.io/component: extension
  ports:
  - name: https
    port: 443
    targetPort: https
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: capi-wasm
  namespace: capi-wasm-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: capi-wasm
      app.kubernetes.io/component: extension
