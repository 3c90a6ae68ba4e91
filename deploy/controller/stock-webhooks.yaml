# With ClusterTopology=false the stock manager's webhooks reject every topology. This second instance has the gate
# on and serves the webhooks, but reconciles nothing. docs/controller.md says how to send the webhooks here.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: capi-topology-webhooks
  namespace: capi-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/component: topology-webhooks
  template:
    metadata:
      labels:
        app.kubernetes.io/component: topology-webhooks
        cluster.x-k8s.io/provider: cluster-api
    spec:
      serviceAccountName: capi-manager
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: manager
        # The same image as capi-controller-manager's.
        image: registry.k8s.io/cluster-api/cluster-api-controller:v1.13.4
        command: [/manager]
        args:
        # The lease's name is fixed. If this instance held it, the real manager would stop reconciling.
        - --leader-elect=false
        - --watch-filter=capi-wasm-matches-nothing
        - --skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields
        # RuntimeSDK admits external patches. Add any other gate that the real manager has on.
        - --feature-gates=ClusterTopology=true,RuntimeSDK=true
        ports:
        - name: webhook-server
          containerPort: 9443
        - name: healthz
          containerPort: 9440
        readinessProbe:
          httpGet:
            path: /readyz
            port: healthz
        livenessProbe:
          httpGet:
            path: /healthz
            port: healthz
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
        volumeMounts:
        - name: certificate
          mountPath: /tmp/k8s-webhook-server/serving-certs
          readOnly: true
      volumes:
      - name: certificate
        secret:
          secretName: capi-webhook-service-cert
