{{- define "mayfly.name" -}}
{{- $release := .Release.Name -}}
{{- .Values.fullnameOverride | default (contains "mayfly" $release | ternary $release (print $release "-mayfly")) -}}
{{- end -}}

{{/* What follows a Service's name in DNS. */}}
{{- define "mayfly.domain" -}}
{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end -}}

{{/* The shards as a JSON list. Each has a name, and the prefix of its objects' names. */}}
{{- define "mayfly.shards" -}}
{{- $name := include "mayfly.name" . -}}
{{- $shards := list (dict "name" "main" "prefix" $name) -}}
{{- range untilStep 2 (int (add1 .Values.shards)) 1 -}}
{{- $shards = append $shards (dict "name" (print "shard" .) "prefix" (print $name "-shard" .)) -}}
{{- end -}}
{{- toJson $shards -}}
{{- end -}}

{{- define "mayfly.passwordSecret" -}}
{{ .Values.password.existingSecret | default (print (include "mayfly.name" .) "-password") }}
{{- end -}}

{{- define "mayfly.clusterSecret" -}}
{{ .Values.clusterSecret.existingSecret | default (print (include "mayfly.name" .) "-cluster-secret") }}
{{- end -}}

{{- define "mayfly.selector" -}}
app.kubernetes.io/name: mayfly
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* The pods of one StatefulSet. It takes root, shard and role. */}}
{{- define "mayfly.roleSelector" -}}
{{ include "mayfly.selector" .root }}
app.kubernetes.io/component: {{ .role }}
mayfly/shard: {{ .shard.name }}
{{- end -}}

{{/* An object's namespace and labels. The labels come last, so that more can follow. */}}
{{- define "mayfly.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "mayfly.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
  helm.sh/chart: {{ print "mayfly-" .Chart.Version | replace "+" "_" | trunc 63 | trimAll "-_." }}
{{- end -}}
