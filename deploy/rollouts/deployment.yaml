apiVersion: apps/v1
kind: Deployment
metadata:
  name: capi-wasm-rollouts
  namespace: capi-wasm-rollouts
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: capi-wasm
      app.kubernetes.io/component: rollouts
  template:
    metadata:
      labels:
        app.kubernetes.io/name: capi-wasm
        app.kubernetes.io/component: rollouts
    spec:
      serviceAccountName: capi-wasm-rollouts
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
            app.kubernetes.io/component: rollouts
      containers:
      - name: host
        image: capi-wasm:0.1.0
        args:
        - rollouts
        - --listen=:9443
        - --health-listen=:8080
        - --cert-dir=/var/run/capi-wasm/tls
        - --shutdown-delay=5s
        - --service=capi-wasm-rollouts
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
          # The leader's cache grows with the fleet. docs/performance.md has the figure for 1,000 Clusters.
          limits:
            memory: 1Gi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        volumeMounts:
        - name: tls
          mountPath: /var/run/capi-wasm/tls
          readOnly: true
      volumes:
      - name: tls
        secret:
          secretName: capi-wasm-rollouts-tls
---
apiVersion: v1
kind: Service
metadata:
  name: capi-wasm-rollouts
  namespace: capi-wasm-rollouts
spec:
  selector:
    app.kubernetes.io/name: capi-wasm
    app.kubernetes.io/component: rollouts
  ports:
  - name: https
    port: 443
    targetPort: https
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: capi-wasm-rollouts
  namespace: capi-wasm-rollouts
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: capi-wasm
      app.kubernetes.io/component: rollouts
