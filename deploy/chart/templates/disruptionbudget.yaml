{{- if gt (include "planstore.replicas" . | int) 1 -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "planstore.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- /* A failing store makes every pod unready, which must not block a node's drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "planstore.serverLabels" . | nindent 6 }}
{{- end }}
