# A Job that uploads with a projected token. Apply it in a team's namespace,
# after naming your image. A real runner has planstore beside tofu, and runs
#   tofu plan -out plan.bin && planstore push NAMESPACE/LAYER/RUN plan.bin
apiVersion: v1
kind: ServiceAccount
metadata:
  name: terraform-runner
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: terraform-runner-planstore
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: planstore-runner
subjects:
  - kind: ServiceAccount
    name: terraform-runner
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: planstore-example
data:
  short.diff: "Plan: 1 to create, 0 to update, 0 to delete"
---
apiVersion: batch/v1
kind: Job
metadata:
  name: planstore-example
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: terraform-runner
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: upload
          image: "planstore:0.1.0"
          args: [put, "$(NAMESPACE)/example/run-1/0", short.diff, /mnt/plan/short.diff]
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            # With TLS, write https://, mount the authority and name it in PLANSTORE_CA_FILE.
            - name: PLANSTORE_SERVER
              value: http://planstore.planstore.svc
            - name: PLANSTORE_TOKEN_FILE
              value: /var/run/planstore/token
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: token
              mountPath: /var/run/planstore
              readOnly: true
            - name: plan
              mountPath: /mnt/plan
      volumes:
        - name: token
          projected:
            sources:
              - serviceAccountToken:
                  audience: planstore
                  expirationSeconds: 3600
                  path: token
        - name: plan
          configMap:
            name: planstore-example
