{{/* 49 characters leave room for "-gc" within a CronJob's 52. */}}
{{- define "planstore.name" -}}
{{- $name := ternary .Release.Name (printf "%s-planstore" .Release.Name) (contains "planstore" .Release.Name) -}}
{{- regexReplaceAll "-+$" ($name | replace "." "-" | trunc 49) "" -}}
{{- end -}}

{{- define "planstore.labels" -}}
app.kubernetes.io/name: planstore
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "planstore.serverLabels" -}}
{{ include "planstore.labels" . }}
app.kubernetes.io/component: server
{{- end -}}

{{/* Takes the root context and a job's command. */}}
{{- define "planstore.jobLabels" -}}
{{ include "planstore.labels" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{/* The metadata of the server's objects. More labels may follow it. */}}
{{- define "planstore.metadata" -}}
name: {{ include "planstore.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "planstore.serverLabels" . | nindent 2 }}
{{- end -}}

{{- define "planstore.replicas" -}}
{{- if kindIs "invalid" .Values.replicas -}}
{{- ternary 1 2 (empty .Values.storage.url) -}}
{{- else if and (gt (int .Values.replicas) 1) (not .Values.storage.url) -}}
{{- fail "several replicas cannot share a volume: set storage.url to a bucket, or replicas to 1" -}}
{{- else -}}
{{- int .Values.replicas -}}
{{- end -}}
{{- end -}}

{{/* Empty when TLS is off. */}}
{{- define "planstore.tlsSecret" -}}
{{- if .Values.tls.secretName -}}
{{- .Values.tls.secretName -}}
{{- else if .Values.tls.issuerRef -}}
{{- include "planstore.name" . }}-tls
{{- end -}}
{{- end -}}

{{/* Empty when no client secret is given. Values kept from an older release have no oidc. */}}
{{- define "planstore.oidcSecret" -}}
{{- with .Values.oidc -}}
{{- if and .existingSecret .clientSecret -}}
{{- fail "oidc.existingSecret and oidc.clientSecret both give the client's secret: keep one" -}}
{{- else if .clientSecret -}}
{{- include "planstore.name" $ }}-oidc
{{- else if .existingSecret -}}
{{- .existingSecret -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* Empty when people have no address for the server. */}}
{{- define "planstore.publicURL" -}}
{{- if get .Values.config "public-url" -}}
{{- get .Values.config "public-url" | trimSuffix "/" -}}
{{- else if (.Values.ingress).enabled -}}
https://{{ .Values.ingress.host }}
{{- end -}}
{{- end -}}

{{- define "planstore.scheme" -}}
{{- if include "planstore.tlsSecret" . }}https{{ else }}http{{ end -}}
{{- end -}}

{{- define "planstore.port" -}}
{{- if include "planstore.tlsSecret" . }}443{{ else }}80{{ end -}}
{{- end -}}

{{/* This form of the name resolves under any cluster domain. */}}
{{- define "planstore.host" -}}
{{- include "planstore.name" . }}.{{ .Release.Namespace }}.svc
{{- end -}}

{{/* The name of the ServersTransport, or empty when Traefik needs none. */}}
{{- define "planstore.traefikTransport" -}}
{{- if and (.Values.ingress).enabled (.Values.ingress).traefikTransport (include "planstore.tlsSecret" .) -}}
{{- include "planstore.name" . -}}
{{- end -}}
{{- end -}}

{{- define "planstore.audience" -}}
{{- .Values.config.audience | default (list "planstore") | first -}}
{{- end -}}

{{/* Takes (list 80 "1Gi") and gives that percentage as "819MiB". */}}
{{- define "planstore.percentOf" -}}
{{- $quantity := index . 1 -}}
{{- $unit := regexFind "[MGT]i?" $quantity -}}
{{- $bytes := mulf (trimSuffix $unit $quantity) (get (dict "M" 1e6 "G" 1e9 "T" 1e12 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776) $unit) -}}
{{- div (mul (int64 $bytes) (index . 0)) 104857600 }}MiB
{{- end -}}

{{- define "planstore.config" -}}
{{- $config := dict
  "listen" ":8080"
  "metrics-listen" ":9090"
  "auth" "kubernetes"
  "storage" (.Values.storage.url | default "/var/lib/planstore")
  "spool-dir" "/tmp"
  "spool-limit" (include "planstore.percentOf" (list 90 .Values.scratchSize))
  "shutdown-delay" (printf "%ds" (int .Values.shutdown.delaySeconds))
  "shutdown-timeout" (printf "%ds" (int .Values.shutdown.timeoutSeconds)) -}}
{{- if include "planstore.tlsSecret" . -}}
{{- $_ := set $config "tls-cert" "/etc/planstore/tls/tls.crt" -}}
{{- $_ := set $config "tls-key" "/etc/planstore/tls/tls.key" -}}
{{- end -}}
{{- if .Values.monitoring.layerMetrics -}}
{{- $_ := set $config "layer-metrics" true -}}
{{- end -}}
{{- if .Values.storage.encryptionKeySecret -}}
{{- $_ := set $config "encryption-key-file" "/etc/planstore/keys/keys.txt" -}}
{{- end -}}
{{- with include "planstore.publicURL" . -}}
{{- $_ := set $config "public-url" . -}}
{{- end -}}
{{- with .Values.oidc -}}
{{- if or .issuer .clientID (include "planstore.oidcSecret" $) -}}
{{- $_ := set $config "oidc-issuer" (required "oidc.issuer and oidc.clientID go together: give both" .issuer) -}}
{{- $_ := set $config "oidc-client-id" (required "oidc.issuer and oidc.clientID go together: give both" .clientID) -}}
{{- $_ := set $config "oidc-username-claim" (.usernameClaim | default "email") -}}
{{- $_ := set $config "oidc-groups-claim" (.groupsClaim | default "groups") -}}
{{- with .scopes -}}
{{- $_ := set $config "oidc-scopes" . -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- if include "planstore.oidcSecret" . -}}
{{- $_ := set $config "oidc-client-secret-file" "/etc/planstore/oidc/client-secret" -}}
{{- end -}}
{{- range $key := list "grants" "protect" -}}
{{- with get $.Values $key -}}
{{- $_ := set $config $key . -}}
{{- end -}}
{{- end -}}
{{- toYaml (merge $config .Values.config) -}}
{{- end -}}

{{/* What the server's pods and the jobs' have in common. */}}
{{- define "planstore.podSpec" -}}
{{- /* The variables for a Service named planstore-something could pass for settings. */ -}}
enableServiceLinks: false
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with .Values.podSecurityContext }}
securityContext:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $field := list "priorityClassName" "nodeSelector" "tolerations" }}
{{- if get $.Values $field }}
{{ toYaml (pick $.Values $field) }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "planstore.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end -}}
