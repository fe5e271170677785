# Three replicas on S3 with IRSA, TLS, encryption, sign-in, hosted CI, approvals, monitoring and nightly gc.
image:
  repository: registry.example.com/planstore
replicas: 3
storage:
  url: s3://my-plans?region=eu-west-1
  encryptionKeySecret: planstore-keys
serviceAccount:
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/planstore
config:
  tenant: ["*/terraform-runner"]
  compress: true
grants:
  - issuer: https://token.actions.githubusercontent.com
    audience: planstore
    claims: {repository_id: "4711", event_name: pull_request}
    namespaces: [prod]
    roles: [viewer, preview]
protect:
  - layers: prod/*
    except: "*/*-pr-*"
    when: destroys
tls:
  issuerRef: {name: internal-ca, kind: ClusterIssuer}
ingress:
  enabled: true
  host: plans.example.com
  className: traefik
  traefikTransport: true
  tlsSecret: plans-example-com
oidc:
  issuer: https://login.example.com
  clientID: planstore
  existingSecret: planstore-oidc
  scopes: [openid, email, groups, offline_access]
monitoring:
  layerMetrics: true
  serviceMonitor: true
  prometheusRule: true
  dashboard: true
  labels: {release: kube-prometheus-stack}
networkPolicy:
  enabled: true
  clients:
    - namespaceSelector:
        matchLabels: {example.com/runs-terraform: "true"}
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: traefik}
  scrapers:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
gc:
  enabled: true
  idleLayers: 14d
  layerPattern: "*-pr-*"
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: topology.kubernetes.io/zone
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {app.kubernetes.io/name: planstore, app.kubernetes.io/component: server}
