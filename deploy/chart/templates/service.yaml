apiVersion: v1
kind: Service
metadata:
  {{- include "planstore.metadata" . | nindent 2 }}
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
