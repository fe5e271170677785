{{- $annotations := dict -}}
{{- with include "planstore.traefikTransport" . -}}
{{- $_ := set $annotations "traefik.ingress.kubernetes.io/service.serverstransport" (printf "%s-%s@kubernetescrd" $.Release.Namespace .) -}}
{{- end -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "planstore.metadata" . | nindent 2 }}
  {{- with mergeOverwrite $annotations ((.Values.service).annotations | default dict) }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  ipFamilyPolicy: PreferDualStack
  selector:
    {{- include "planstore.serverLabels" . | nindent 4 }}
  ports:
    - name: {{ include "planstore.scheme" . }}
      port: {{ include "planstore.port" . }}
      targetPort: api
    - name: metrics
      port: 9090
      targetPort: metrics
