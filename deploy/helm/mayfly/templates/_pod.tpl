{{/*
The template of a node's pod. It takes root, shard and role, which is voter, replica or backup.

Nothing here tells 3 voters from 5, so scaling between them restarts no pod. The node's own configuration is in
variables and not in flags, so that "kubectl exec POD -- mayfly status" finds the password and the certificate.
*/}}
{{- define "mayfly.pod" -}}
{{- $values := .root.Values -}}
metadata:
  labels:
    {{- include "mayfly.roleSelector" . | nindent 4 }}
    mayfly/serves-clients: {{ ne .role "backup" | quote }}
    {{- with $values.podLabels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  annotations:
    {{- /* A node reads the users when it starts. */}}
    mayfly/users-checksum: {{ include "mayfly.aclFile" .root | sha256sum | quote }}
    {{- with $values.podAnnotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  automountServiceAccountToken: false
  {{- /* Kubernetes would set MAYFLY_PORT and the like, for a Service named mayfly. */}}
  enableServiceLinks: false
  terminationGracePeriodSeconds: 60
  securityContext: {{ toJson ($values.podSecurityContext | default dict) }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- include "mayfly.placement" . | nindent 2 }}
  containers:
    - {{ include "mayfly.container" . | indent 6 | trim }}
  volumes:
    {{- /* Mounted whole, since Kubernetes never updates a subPath, and a node reads a renewed certificate. */}}
    - name: secrets
      projected:
        defaultMode: 288 {{- /* 0440 */}}
        sources:
          {{- include "mayfly.secretFiles" .root | nindent 10 }}
{{- end -}}

{{- define "mayfly.placement" -}}
{{- $values := .root.Values -}}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: {{ eq .role "voter" | ternary "DoNotSchedule" "ScheduleAnyway" }}
    {{- /* Or a host that takes no pods, such as the control plane's, would count as one with room. */}}
    nodeTaintsPolicy: Honor
    labelSelector:
      matchLabels:
        {{- include "mayfly.roleSelector" . | nindent 8 }}
  - topologyKey: topology.kubernetes.io/zone
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "mayfly.roleSelector" . | nindent 8 }}
{{- if and $values.oneVoterPerHost (eq .role "voter") }}
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels:
            {{- include "mayfly.roleSelector" . | nindent 12 }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "priorityClassName" }}
{{- with get $values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "mayfly.container" -}}
{{- $values := .root.Values -}}
{{- $scheme := $values.tls.enabled | ternary "HTTPS" "HTTP" -}}
name: mayfly
image: {{ print $values.image.repository ":" ($values.image.tag | default .root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
args:
  - serve
  {{- range $name, $value := $values.settings }}
  {{- /* Printed as it is, a large number would get an exponent. Kubernetes takes $$ for $. */}}
  - {{ print "--" $name "=" (kindIs "string" $value | ternary $value (toJson $value)) | replace "$" "$$" | quote }}
  {{- end }}
env:
  - name: POD_NAME
    valueFrom: {fieldRef: {fieldPath: metadata.name}}
  - name: POD_IP
    valueFrom: {fieldRef: {fieldPath: status.podIP}}
  {{- range $flag, $value := include "mayfly.flags" . | fromYaml }}
  - name: MAYFLY_{{ $flag | upper | replace "-" "_" }}
    value: {{ quote $value }}
  {{- end }}
ports:
  - {name: redis, containerPort: 6379}
  {{- if gt (int $values.shards) 1 }}
  - {name: cluster, containerPort: 6380}
  {{- end }}
  - {name: peer, containerPort: 7379}
  - {name: gossip, containerPort: 7379, protocol: UDP}
  - {name: http, containerPort: 8379}
{{- /* A node loads its snapshot before it answers, which may take long. */}}
startupProbe:
  httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 900
{{- /* Never a quorum: restarting the nodes that are left would not bring one back. */}}
livenessProbe:
  httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
  periodSeconds: 2
  timeoutSeconds: 3
  failureThreshold: 3
lifecycle:
  {{- /* Time for the Service to stop sending new connections. */}}
  preStop:
    sleep: {seconds: 5}
resources: {{ toJson ($values.resources | default dict) }}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
volumeMounts:
  - {name: data, mountPath: /data}
  - {name: secrets, mountPath: /etc/mayfly, readOnly: true}
  {{- if eq .role "backup" }}
  - {name: backups, mountPath: /backups}
  {{- end }}
{{- end -}}

{{/* The flags of "mayfly serve" that the chart decides. */}}
{{- define "mayfly.flags" -}}
{{- $values := .root.Values -}}
{{- $domain := include "mayfly.domain" .root -}}
{{- $peers := print .shard.prefix "-peers." $domain -}}
id: $(POD_NAME)
dir: /data
listen: 0.0.0.0:6379
http-listen: 0.0.0.0:8379
peer-listen: 0.0.0.0:7379
advertise: $(POD_NAME).{{ $peers }}:6379
{{- /* Gossip carries a new IP at once, where DNS caches would hold the old one. The brackets allow for IPv6. */}}
peer-advertise: "[$(POD_IP)]:7379"
{{- if eq .shard.name "main" }}
join: {{ $peers }}:7379
{{- else }}
shard: {{ .shard.name }}
join: {{ $peers }}:7379,{{ include "mayfly.name" .root }}-peers.{{ $domain }}:7379
{{- end }}
{{- if gt (int $values.shards) 1 }}
cluster-listen: 0.0.0.0:6380
cluster-advertise: $(POD_NAME).{{ $peers }}:6380
{{- end }}
{{- if eq .role "voter" }}
{{- /* A majority at least, so that the voters of a new release cannot form two clusters. */}}
bootstrap-expect: {{ get (dict "1" 1 "3" 3 "5" 3 "7" 4) (toString $values.voters) }}
{{- else }}
read-replica: "true"
{{- end }}
shrink-to: 3
stay-when-removed: "true"
maxmemory-percent: {{ $values.maxmemoryPercent }}
requirepass-file: /etc/mayfly/password
cluster-secret-file: /etc/mayfly/cluster-secret
{{- if $values.clusterSecret.acceptedSecret }}
accept-cluster-secret-file: /etc/mayfly/accepted-cluster-secret
{{- end }}
aclfile: /etc/mayfly/users.acl
{{- if $values.tls.enabled }}
tls-cert-file: /etc/mayfly/tls.crt
tls-key-file: /etc/mayfly/tls.key
{{- end }}
{{- if $values.tls.requireClientCertificates }}
tls-ca-cert-file: /etc/mayfly/ca.crt
{{- end }}
{{- if eq .role "backup" }}
backup-dir: /backups
backup-every: {{ $values.backups.every }}
backup-keep: {{ $values.backups.keep }}
backup-gzip: "true"
{{- end }}
{{- end -}}

{{- define "mayfly.secretFiles" -}}
{{- $values := .Values -}}
- secret:
    name: {{ include "mayfly.passwordSecret" . | quote }}
    items: [{key: {{ quote $values.password.key }}, path: password}]
- secret:
    name: {{ include "mayfly.clusterSecret" . | quote }}
    items: [{key: {{ quote $values.clusterSecret.key }}, path: cluster-secret}]
{{- with $values.clusterSecret.acceptedSecret }}
- secret:
    name: {{ quote . }}
    items: [{key: {{ quote $values.clusterSecret.key }}, path: accepted-cluster-secret}]
{{- end }}
- secret:
    name: {{ $values.users.existingSecret | default (print (include "mayfly.name" .) "-users") | quote }}
    items: [{key: {{ quote $values.users.key }}, path: users.acl}]
{{- if $values.tls.enabled }}
- secret:
    name: {{ quote $values.tls.existingSecret }}
    items:
      - {key: tls.crt, path: tls.crt}
      - {key: tls.key, path: tls.key}
      {{- if $values.tls.requireClientCertificates }}
      - {key: ca.crt, path: ca.crt}
      {{- end }}
{{- end }}
{{- end -}}

{{/* Never empty of text, and always loaded, so that taking the last user out of the values deletes it. */}}
{{- define "mayfly.aclFile" -}}
# From the chart's value users.rules.
{{- range $name, $rules := .Values.users.rules }}
user {{ $name }} {{ $rules }}
{{- end }}
{{ end -}}
