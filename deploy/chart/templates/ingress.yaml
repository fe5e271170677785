{{- with .Values.ingress -}}
{{- if .enabled -}}
{{- /* Other controllers ignore these. The class cannot tell which it is, since it may have any name. */ -}}
{{- $annotations := dict -}}
{{- if not .pagesOnly -}}
{{- /* The server has its own limit, and unbuffered it checks the token before a body fills anybody's disk. */ -}}
{{- $_ := set $annotations "nginx.ingress.kubernetes.io/proxy-body-size" "0" -}}
{{- $_ := set $annotations "nginx.ingress.kubernetes.io/proxy-request-buffering" "off" -}}
{{- end -}}
{{- if include "planstore.tlsSecret" $ -}}
{{- $_ := set $annotations "nginx.ingress.kubernetes.io/backend-protocol" "HTTPS" -}}
{{- end -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "planstore.metadata" $ | nindent 2 }}
  {{- with mergeOverwrite $annotations (.annotations | default dict) }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - hosts: [{{ quote .host }}]
      secretName: {{ quote .tlsSecret }}
  {{- end }}
  rules:
    - host: {{ required "ingress.enabled needs ingress.host, the name at which people reach planstore" .host | quote }}
      http:
        paths:
          {{- $backend := dict "service" (dict "name" (include "planstore.name" $) "port" (dict "name" (include "planstore.scheme" $))) }}
          {{- range ternary (list "/" "/ui") (list "/") (.pagesOnly | default false) }}
          - path: {{ . }}
            pathType: {{ ternary "Exact" "Prefix" (and (eq . "/") ($.Values.ingress.pagesOnly | default false)) }}
            backend:
              {{- toYaml $backend | nindent 14 }}
          {{- end }}
{{- end }}
{{- end }}
