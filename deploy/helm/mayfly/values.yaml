# The manual's docs/how-to/kubernetes.md is the guide to this chart.

image:
  # No image is published: build deploy/Dockerfile, and push it where your cluster can pull it.
  repository: mayfly
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# The start of every object's name. By default the release's name, with -mayfly unless it has that word.
fullnameOverride: ""
clusterDomain: cluster.local

# Voters in each shard: 1, 3, 5 or 7.
voters: 3
# Further nodes in each shard, which serve clients and never vote.
readReplicas: 0
# Groups of nodes, each with a part of the keys. They are named main, shard2, shard3 and so on.
shards: 1
# The shards that "mayfly shards drain" has emptied. Only those may go when shards is lowered.
drainedShards: []

# Of each node. Kubernetes requests as much memory as the limit, unless you give a request.
resources:
  requests:
    cpu: 250m
  limits:
    memory: 1Gi
# maxmemory, as a share of the memory limit. The rest is for the collector, snapshots and clients.
maxmemoryPercent: 40

# Each node's data folder. Kubernetes lets neither change after the install.
persistence:
  size: 8Gi
  # By default the cluster's default class.
  storageClass: ""

# Settings and further flags of "mayfly serve", by their names. Put "yes", "no" and "true" in quotes.
settings:
  maxmemory-clients: 50%

# The default user's password. With no existingSecret it is generated, and kept in the Secret NAME-password.
password:
  existingSecret: ""
  key: password

# What the nodes prove to each other. With no existingSecret it is generated, and kept in NAME-cluster-secret.
clusterSecret:
  existingSecret: ""
  # A Secret with a second one that nodes accept, while it is being changed.
  acceptedSecret: ""
  key: secret

# The other users. Give either their rules, or a Secret with an ACL file.
users:
  # Such as  app: "on #SHA256-OF-THE-PASSWORD ~app:* +@all -@dangerous"
  rules: {}
  existingSecret: ""
  key: users.acl

# For clients and HTTP. Traffic between nodes is always encrypted.
tls:
  enabled: false
  # A Secret with tls.crt, tls.key and ca.crt, as cert-manager makes it.
  existingSecret: ""
  # Clients must show a certificate that ca.crt has signed.
  requireClientCertificates: false

service:
  type: ClusterIP
  port: 6379
  annotations: {}

# Adds a node to each shard that neither votes nor serves the Service, and saves backups on a volume of its own.
# Its size and class cannot change while it is enabled.
backups:
  enabled: false
  every: 6h
  keep: 28
  size: 16Gi
  storageClass: ""

# For the Prometheus operator.
serviceMonitor:
  enabled: false
  interval: 15s
  # Those by which your Prometheus selects it.
  labels: {}
  # Any other user than default needs the right to run INFO, and a Secret with the key password.
  user: default
  passwordSecret: ""
alerts:
  enabled: false
  labels: {}

# A ConfigMap, for Grafana's sidecar to find by these labels.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# Only nodes may reach the peer port. Each list is the "from" of a NetworkPolicy's rule.
networkPolicy:
  enabled: false
  # Who may reach the Redis ports: by default, the pods of this namespace.
  clients:
    - podSelector: {}
  # Who may reach the HTTP port.
  monitoring: []

# Voters are spread evenly over the hosts that can take them. With this, one waits rather than share a host.
oneVoterPerHost: false
nodeSelector: {}
tolerations: []
priorityClassName: ""
podLabels: {}
podAnnotations: {}
# Set an ID to null on a platform that assigns its own.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
