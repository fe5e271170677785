# No image is published. Build one with `make image` and push it to your registry.
image:
  repository: planstore
  # Empty means the chart's appVersion, which is also the tag of `make image`.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# null means 1 on a volume and 2 with a bucket. A volume takes no more than 1.
replicas: null

storage:
  # s3://BUCKET, gs://BUCKET or azblob://CONTAINER. Empty means the volume below.
  url: ""
  # A Secret whose keys become variables, and files in /etc/planstore/credentials.
  credentialsSecret: ""
  # A Secret with age identities under keys.txt. Setting it turns encryption on.
  encryptionKeySecret: ""
  # The file system needs user extended attributes. The claim outlives the release.
  volume:
    size: 10Gi
    # Empty means the cluster's default class.
    storageClass: ""
    existingClaim: ""

# Flags of `planstore serve`, but for those that the chart sets. A change restarts the pods.
config:
  log-format: json
  # tenant: ["*/terraform-runner"]
  # admin: [platform/operator]
  # compress: true

# Lets in the tokens of CI jobs and other OpenID issuers, beside RBAC. A change restarts the pods.
grants: []
# - issuer: https://token.actions.githubusercontent.com
#   audience: planstore
#   claims: {repository_id: "4711", event_name: pull_request}
#   namespaces: [prod]
#   roles: [viewer, preview]

# Holds a layer's plans until people approve them. The first rule that matches a layer
# holds. A change restarts the pods.
protect: []
# - layers: prod/*
#   except: "*/*-pr-*"
#   when: destroys  # or changes
#   approvals: 1
#   expires: 7d
#   self: false

# Either secretName or issuerRef turns TLS on.
tls:
  # A Secret with tls.crt and tls.key. With issuerRef, the one that cert-manager writes.
  secretName: ""
  # A cert-manager issuer, such as {name: internal-ca, kind: ClusterIssuer}.
  issuerRef: {}
  # The key of that Secret whose authority gc trusts. Empty means the public ones.
  caKey: ca.crt
clusterDomain: cluster.local

service:
  annotations: {}

# Lets people reach the pages. It sets config.public-url to https://HOST, unless you do.
ingress:
  enabled: false
  host: ""
  className: ""
  # A Secret with the host's certificate. Empty leaves that to the controller.
  tlsSecret: ""
  # true keeps the API inside the cluster. The command line then cannot use this host.
  pagesOnly: false
  # With tls, Traefik needs this: a ServersTransport that gives it the certificate's name and authority.
  traefikTransport: false
  # These outrank the chart's own, which tell ingress-nginx about tls and lift its 1 MiB limit.
  annotations: {}

# Lets people sign in as themselves. Bind Roles to the user oidc:NAME or the group oidc:GROUP.
oidc:
  # Register PUBLIC_URL/ui/-/callback there as the client's redirect URL.
  issuer: ""
  clientID: ""
  # A Secret with the client's secret under client-secret. Empty for a public client.
  existingSecret: ""
  # Or the secret itself, of which the chart then makes a Secret.
  clientSecret: ""
  usernameClaim: email
  groupsClaim: groups
  # Empty means openid, email, profile, and groups if the provider takes it. Some
  # providers give no refresh token without offline_access.
  scopes: []

serviceAccount:
  # For workload identity.
  annotations: {}

# GOMEMLIMIT is 80% of the memory limit.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 1Gi

# The volume for uploads in transit. They may fill 90% of it.
scratchSize: 9Gi

# After SIGTERM a pod accepts requests for delaySeconds, then has timeoutSeconds to finish them.
shutdown:
  delaySeconds: 5
  timeoutSeconds: 300

monitoring:
  # Export each layer's state. Whoever reaches the metrics port then sees every tenant's layer names.
  layerMetrics: false
  # These two need the Prometheus Operator.
  serviceMonitor: false
  prometheusRule: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # Labels for all three, such as the one that your Prometheus selects by.
  labels: {}

# Limits incoming traffic to these NetworkPolicy peers, gc and verify. An empty list admits nobody.
networkPolicy:
  enabled: false
  clients:
    - podSelector: {}
  scrapers:
    - namespaceSelector: {}

# Runs `planstore gc` on a schedule.
gc:
  enabled: false
  schedule: "17 3 * * *"
  # Empty means every namespace.
  namespace: ""
  dryRun: false
  olderThan: 30d
  keepPlans: 10
  keepApplies: all
  keepFailed: 10
  includeImported: false
  # These two go together.
  idleLayers: ""
  layerPattern: ""
  oldBundles: ""

# Runs `planstore verify` on a schedule. Each run downloads everything from the store.
verify:
  enabled: false
  schedule: "43 4 * * 0"
  # Empty means every namespace.
  namespace: ""

# For the server's pods and the jobs'.
podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  # Set these three to null on OpenShift, which assigns its own.
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
priorityClassName: ""
nodeSelector: {}
tolerations: []

# For the server's pods only.
affinity: {}
topologySpreadConstraints: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
