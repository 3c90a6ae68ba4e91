apiVersion: apps/v1
kind: Deployment
metadata:
  name: capi-wasm-controller
  namespace: capi-wasm-system
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: capi-wasm
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: capi-wasm
        app.kubernetes.io/component: controller
    spec:
      serviceAccountName: capi-wasm-controller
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
            app.kubernetes.io/component: controller
      containers:
      - name: host
        image: capi-wasm:0.1.0
        args:
        - controller
        # This must be the stock manager's release. Changing it can roll machines, so run `host plan --live` first.
        - --cluster-api=1.13
        - --listen=:9443
        - --health-listen=:8080
        - --cert-dir=/var/run/capi-wasm/tls
        - --shutdown-delay=5s
        - --concurrency=8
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
            memory: 384Mi
          # docs/serving.md explains how this adds up.
          limits:
            memory: 8704Mi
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
          secretName: capi-wasm-controller-tls
      # Pulled modules and compiled code outlive a restart of the container here. Each takes at most 512 MiB, and a
      # little more while an entry is written.
      - name: cache
        emptyDir:
          sizeLimit: 2Gi
---
apiVersion: v1
kind: Service
metadata:
  name: capi-wasm-controller
  namespace: capi-wasm-system
spec:
  selector:
    app.kubernetes.io/name: capi-wasm
    app.kubernetes.io/component: controller
  ports:
  - name: https
    port: 443
    targetPort: https
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: capi-wasm-controller
  namespace: capi-wasm-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: capi-wasm
      app.kubernetes.io/component: controller
