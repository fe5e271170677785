# Rendered from deploy/chart by 'make manifests'. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: planstore
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Source: planstore/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: planstore
  namespace: "planstore"
  labels:
    app.kubernetes.io/name: planstore
    app.kubernetes.io/instance: "planstore"
    app.kubernetes.io/component: server
---
# Source: planstore/templates/configmap.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: planstore
  namespace: "planstore"
  labels:
    app.kubernetes.io/name: planstore
    app.kubernetes.io/instance: "planstore"
    app.kubernetes.io/component: server
data:
  config.yaml: |
    auth: kubernetes
    listen: :8080
    log-format: json
    metrics-listen: :9090
    shutdown-delay: 5s
    shutdown-timeout: 300s
    spool-dir: /tmp
    spool-limit: 8294MiB
    storage: /var/lib/planstore
---
# Source: planstore/templates/volume.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: planstore
  namespace: "planstore"
  labels:
    app.kubernetes.io/name: planstore
    app.kubernetes.io/instance: "planstore"
    app.kubernetes.io/component: server
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Gi
---
# Source: planstore/templates/rbac.yaml
# History, summaries and masked views. No raw artifact, since those hold secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: planstore-viewer
  labels:
    app.kubernetes.io/name: planstore
    app.kubernetes.io/instance: "planstore"
rules:
  - {apiGroups: [planstore.io], resources: [runs], verbs: [get, list]}
  - {apiGroups: [planstore.io], resources: [views], verbs: [get]}
---
# Source: planstore/templates/rbac.yaml
# Stores speculative plans, such as a pull request's.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: planstore-preview
  labels:
    app.kubernetes.io/name: planstore
    app.kubernetes.io/instance: "planstore"
rules:
  - {apiGroups: [planstore.io], resources: [runs], verbs: [get, list]}
  - {apiGroups: [planstore.io], resources: [previews], verbs: [create]}
---
# Source: planstore/templates/rbac.yaml
# Stores any plan.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: planstore-planner
  labels:
    app.kubernetes.io/name: planstore
    app.kubernetes.io/instance: "planstore"
rules:
  - {apiGroups: [planstore.io], resources: [runs], verbs: [get, list]}
  - {apiGroups: [planstore.io], resources: [plans], verbs: [create]}
---
# Source: planstore/templates/rbac.yaml
# Fetches plans, which hold secrets, and records their applies.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: planstore-applier
  labels:
    app.kubernetes.io/name: planstore
    app.kubernetes.io/instance: "planstore"
rules:
  - {apiGroups: [planstore.io], resources: [runs], verbs: [get, list]}
  - {apiGroups: [planstore.io], resources: [artifacts], verbs: [get]}
  - {apiGroups: [planstore.io], resources: [applies], verbs: [create]}
---
# Source: planstore/templates/rbac.yaml
# Approves and rejects plans. Reading them takes the viewer's role too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: planstore-approver
  labels:
    app.kubernetes.io/name: planstore
    app.kubernetes.io/instance: "planstore"
rules:
  - {apiGroups: [planstore.io], resources: [approvals], verbs: [create]}
---
# Source: planstore/templates/rbac.yaml
# Reads everything and uploads artifacts.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: planstore-runner
  labels:
    app.kubernetes.io/name: planstore
    app.kubernetes.io/instance: "planstore"
rules:
  - {apiGroups: [planstore.io], resources: [runs], verbs: [get, list]}
  - {apiGroups: [planstore.io], resources: [views, bundles], verbs: [get]}
  - {apiGroups: [planstore.io], resources: [artifacts], verbs: [get, create]}
---
# Source: planstore/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: planstore-admin
  labels:
    app.kubernetes.io/name: planstore
    app.kubernetes.io/instance: "planstore"
rules:
  - {apiGroups: [planstore.io], resources: [runs], verbs: [get, list, delete]}
  - {apiGroups: [planstore.io], resources: [views], verbs: [get]}
  - {apiGroups: [planstore.io], resources: [artifacts, bundles], verbs: [get, create]}
  - {apiGroups: [planstore.io], resources: [maintenance], verbs: [create]}
---
# Source: planstore/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: planstore-auth-delegator
  labels:
    app.kubernetes.io/name: planstore
    app.kubernetes.io/instance: "planstore"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:auth-delegator
subjects:
  - kind: ServiceAccount
    name: planstore
    namespace: "planstore"
---
# Source: planstore/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: planstore
  namespace: "planstore"
  labels:
    app.kubernetes.io/name: planstore
    app.kubernetes.io/instance: "planstore"
    app.kubernetes.io/component: server
spec:
  ipFamilyPolicy: PreferDualStack
  selector:
    app.kubernetes.io/name: planstore
    app.kubernetes.io/instance: "planstore"
    app.kubernetes.io/component: server
  ports:
    - name: http
      port: 80
      targetPort: api
    - name: metrics
      port: 9090
      targetPort: metrics
---
# Source: planstore/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: planstore
  namespace: "planstore"
  labels:
    app.kubernetes.io/name: planstore
    app.kubernetes.io/instance: "planstore"
    app.kubernetes.io/component: server
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: planstore
      app.kubernetes.io/instance: "planstore"
      app.kubernetes.io/component: server
  template:
    metadata:
      labels:
        app.kubernetes.io/component: server
        app.kubernetes.io/instance: planstore
        app.kubernetes.io/name: planstore
      annotations:
        checksum/config: 85fff7df6652c971d6bee2e0c5a5eaa53393ac778bc4817df2dbdb8c834108c0
    spec:
      serviceAccountName: planstore
      terminationGracePeriodSeconds: 310
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: planstore
          image: "planstore:0.1.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          args: [serve]
          env:
            - name: PLANSTORE_CONFIG
              value: /etc/planstore/config/config.yaml
            - name: GOMEMLIMIT
              value: 819MiB
          ports:
            - name: api
              containerPort: 8080
            - name: metrics
              containerPort: 9090
          startupProbe:
            httpGet: {path: /healthz, port: api, scheme: HTTP}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: api, scheme: HTTP}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: HTTP}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 256Mi
          volumeMounts:
            - name: config
              mountPath: /etc/planstore/config
              readOnly: true
            - name: scratch
              mountPath: /tmp
            - name: data
              mountPath: /var/lib/planstore
      volumes:
        - name: config
          configMap:
            name: planstore
        - name: scratch
          emptyDir:
            sizeLimit: 9Gi
        - name: data
          persistentVolumeClaim:
            claimName: "planstore"
