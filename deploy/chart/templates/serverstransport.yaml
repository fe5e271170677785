{{- if include "planstore.traefikTransport" . -}}
# Without this, Traefik checks the certificate against the pod's address.
apiVersion: traefik.io/v1alpha1
kind: ServersTransport
metadata:
  {{- include "planstore.metadata" . | nindent 2 }}
spec:
  serverName: {{ include "planstore.host" . }}
  {{- if has .Values.tls.caKey (list "ca.crt" "tls.ca") }}
  rootCAsSecrets: [{{ include "planstore.tlsSecret" . | quote }}]
  {{- else if .Values.tls.caKey }}
  {{- fail "Traefik reads the authority only from the key ca.crt or tls.ca: store it there and set tls.caKey, or name a ServersTransport of your own in service.annotations" }}
  {{- end }}
{{- end }}
