{{- $name := include "planstore.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "planstore.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-auth-delegator
  labels:
    {{- include "planstore.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:auth-delegator
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
---
# History, summaries and masked views. No raw artifact, since those hold secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-viewer
  labels:
    {{- include "planstore.labels" . | nindent 4 }}
rules:
  - {apiGroups: [planstore.io], resources: [runs], verbs: [get, list]}
  - {apiGroups: [planstore.io], resources: [views], verbs: [get]}
---
# Stores speculative plans, such as a pull request's.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-preview
  labels:
    {{- include "planstore.labels" . | nindent 4 }}
rules:
  - {apiGroups: [planstore.io], resources: [runs], verbs: [get, list]}
  - {apiGroups: [planstore.io], resources: [previews], verbs: [create]}
---
# Stores any plan.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-planner
  labels:
    {{- include "planstore.labels" . | nindent 4 }}
rules:
  - {apiGroups: [planstore.io], resources: [runs], verbs: [get, list]}
  - {apiGroups: [planstore.io], resources: [plans], verbs: [create]}
---
# Fetches plans, which hold secrets, and records their applies.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-applier
  labels:
    {{- include "planstore.labels" . | nindent 4 }}
rules:
  - {apiGroups: [planstore.io], resources: [runs], verbs: [get, list]}
  - {apiGroups: [planstore.io], resources: [artifacts], verbs: [get]}
  - {apiGroups: [planstore.io], resources: [applies], verbs: [create]}
---
# Approves and rejects plans. Reading them takes the viewer's role too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-approver
  labels:
    {{- include "planstore.labels" . | nindent 4 }}
rules:
  - {apiGroups: [planstore.io], resources: [approvals], verbs: [create]}
---
# Reads everything and uploads artifacts.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-runner
  labels:
    {{- include "planstore.labels" . | nindent 4 }}
rules:
  - {apiGroups: [planstore.io], resources: [runs], verbs: [get, list]}
  - {apiGroups: [planstore.io], resources: [views, bundles], verbs: [get]}
  - {apiGroups: [planstore.io], resources: [artifacts], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-admin
  labels:
    {{- include "planstore.labels" . | nindent 4 }}
rules:
  - {apiGroups: [planstore.io], resources: [runs], verbs: [get, list, delete]}
  - {apiGroups: [planstore.io], resources: [views], verbs: [get]}
  - {apiGroups: [planstore.io], resources: [artifacts, bundles], verbs: [get, create]}
  - {apiGroups: [planstore.io], resources: [maintenance], verbs: [create]}
