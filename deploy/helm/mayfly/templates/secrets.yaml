{{/* A Secret that is made once, and outlives the release as the volumes do. It takes root, name, key and value. */}}
{{- define "mayfly.generatedSecret" -}}
{{- $namespace := .root.Release.Namespace -}}
{{- $kept := lookup "v1" "Secret" $namespace .name | dig "data" .key "" -}}
{{- if and (not $kept) (lookup "apps/v1" "StatefulSet" $namespace (include "mayfly.name" .root)) -}}
{{- fail (printf "the nodes are running, and the Secret %s with the key %s is gone: restore it, or set %s.existingSecret" .name .key .value) -}}
{{- end -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .name }}
  {{- include "mayfly.metadata" .root | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
data:
  {{ quote .key }}: {{ $kept | default (randAlphaNum 40 | b64enc) | quote }}
{{- end -}}

{{- range $value, $helper := dict "password" "mayfly.passwordSecret" "clusterSecret" "mayfly.clusterSecret" }}
{{- $given := get $.Values $value }}
{{- if not $given.existingSecret }}
---
{{ include "mayfly.generatedSecret" (dict "root" $ "name" (include $helper $) "key" $given.key "value" $value) }}
{{- end }}
{{- end }}
{{- if not .Values.users.existingSecret }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "mayfly.name" . }}-users
  {{- include "mayfly.metadata" . | nindent 2 }}
data:
  {{ quote .Values.users.key }}: {{ include "mayfly.aclFile" . | b64enc | quote }}
{{- end }}
