{{- define "mayfly.claim" -}}
- metadata:
    name: {{ .name }}
  spec:
    accessModes: [ReadWriteOnce]
    resources: {requests: {storage: {{ .from.size }}}}
    {{- with .from.storageClass }}
    storageClassName: {{ quote . }}
    {{- end }}
{{- end -}}

{{- $counts := dict "voter" .Values.voters "replica" .Values.readReplicas "backup" (ternary 1 0 .Values.backups.enabled) }}
{{- range $shard := include "mayfly.shards" . | fromJsonArray }}
{{- range $role, $count := $counts }}
{{- if $count }}
{{- $set := dict "root" $ "shard" $shard "role" $role }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $shard.prefix }}{{ if ne $role "voter" }}-{{ $role }}{{ end }}
  {{- include "mayfly.metadata" $ | nindent 2 }}
spec:
  replicas: {{ $count }}
  serviceName: {{ $shard.prefix }}-peers
  {{- /* No pod is ready until a majority runs, so they cannot start in turn. */}}
  podManagementPolicy: Parallel
  minReadySeconds: 5
  {{- /* Deleting on a scale-down would make "kubectl scale --replicas=0" delete the data. */}}
  persistentVolumeClaimRetentionPolicy: {whenScaled: Retain, whenDeleted: Retain}
  selector:
    matchLabels:
      {{- include "mayfly.roleSelector" $set | nindent 6 }}
  template:
    {{- include "mayfly.pod" $set | nindent 4 }}
  volumeClaimTemplates:
    {{- include "mayfly.claim" (dict "name" "data" "from" $.Values.persistence) | nindent 4 }}
    {{- if eq $role "backup" }}
    {{- include "mayfly.claim" (dict "name" "backups" "from" $.Values.backups) | nindent 4 }}
    {{- end }}
{{- end }}
{{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $shard.prefix }}
  {{- include "mayfly.metadata" $ | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "mayfly.roleSelector" (dict "root" $ "shard" $shard "role" "voter") | nindent 6 }}
{{- end }}
