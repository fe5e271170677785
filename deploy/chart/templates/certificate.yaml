{{- if .Values.tls.issuerRef -}}
{{- $name := include "planstore.name" . -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "planstore.metadata" . | nindent 2 }}
spec:
  secretName: {{ include "planstore.tlsSecret" . | quote }}
  issuerRef:
    {{- toYaml .Values.tls.issuerRef | nindent 4 }}
  dnsNames:
    - {{ $name }}
    - {{ $name }}.{{ .Release.Namespace }}
    - {{ include "planstore.host" . }}
    - {{ include "planstore.host" . }}.{{ .Values.clusterDomain }}
  usages: [digital signature, key encipherment, server auth]
  privateKey:
    rotationPolicy: Always
{{- end }}
