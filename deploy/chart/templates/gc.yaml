{{- if .Values.gc.enabled -}}
{{- $name := printf "%s-gc" (include "planstore.name" .) -}}
{{- $gc := .Values.gc -}}
{{- $caSecret := ternary "" (include "planstore.tlsSecret" .) (empty .Values.tls.caKey) -}}
{{- /* Zero is a value here, which `if`, `with` and `default` would take for none. */ -}}
{{- $options := dict -}}
{{- range $key, $value := pick $gc "olderThan" "keepPlans" "keepApplies" "keepFailed" "idleLayers" "layerPattern" "oldBundles" -}}
  {{- if kindIs "string" $value -}}
    {{- if $value }}{{ $_ := set $options $key $value }}{{ end -}}
  {{- else if not (kindIs "invalid" $value) -}}
    {{- $_ := set $options $key (int64 $value) -}}
  {{- end -}}
{{- end -}}
{{- if ne (hasKey $options "idleLayers") (hasKey $options "layerPattern") -}}
{{- fail "gc.idleLayers and gc.layerPattern go together: set both or neither" -}}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "planstore.gcLabels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "planstore.gcLabels" . | nindent 4 }}
rules:
  - {apiGroups: [planstore.io], resources: [maintenance], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if $gc.namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ $name }}
  {{- with $gc.namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "planstore.gcLabels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "planstore.gcLabels" . | nindent 4 }}
spec:
  schedule: {{ quote $gc.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        metadata:
          labels:
            {{- merge (include "planstore.gcLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 12 }}
          {{- with .Values.podAnnotations }}
          annotations:
            {{- toYaml . | nindent 12 }}
          {{- end }}
        spec:
          restartPolicy: Never
          serviceAccountName: {{ $name }}
          automountServiceAccountToken: false
          {{- include "planstore.podSpec" . | nindent 10 }}
          containers:
            - name: gc
              {{- include "planstore.container" . | nindent 14 }}
              args:
                - gc
                {{- with $gc.namespace }}
                - {{ quote . }}
                {{- end }}
                {{- range $key, $value := $options }}
                - {{ printf "--%s=%v" (kebabcase $key) $value | quote }}
                {{- end }}
                {{- if $gc.includeImported }}
                - --include-imported
                {{- end }}
                {{- if $gc.dryRun }}
                - --dry-run
                {{- end }}
              env:
                - name: PLANSTORE_SERVER
                  value: {{ include "planstore.scheme" . }}://{{ include "planstore.host" . }}
                - name: PLANSTORE_TOKEN_FILE
                  value: /var/run/planstore/token
                {{- if $caSecret }}
                - name: PLANSTORE_CA_FILE
                  value: /var/run/planstore/ca.crt
                {{- end }}
              {{- /* The server does the work. */}}
              resources:
                requests: {cpu: 10m, memory: 64Mi}
                limits: {memory: 128Mi}
              volumeMounts:
                - name: access
                  mountPath: /var/run/planstore
                  readOnly: true
          volumes:
            - name: access
              projected:
                sources:
                  - serviceAccountToken:
                      audience: {{ include "planstore.audience" . | quote }}
                      expirationSeconds: 3600
                      path: token
                  {{- with $caSecret }}
                  - secret:
                      name: {{ quote . }}
                      items:
                        - {key: {{ quote $.Values.tls.caKey }}, path: ca.crt}
                  {{- end }}
{{- end }}
