apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "planstore.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- include "planstore.config" . | nindent 4 }}
