{{- $name := include "mayfly.name" . }}
{{- with .Values.serviceMonitor }}
{{- if .enabled }}
---
# A ServiceMonitor takes even the user's name from a Secret.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-metrics-user
  {{- include "mayfly.metadata" $ | nindent 2 }}
data:
  user: {{ .user | b64enc | quote }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  {{- include "mayfly.metadata" $ | nindent 2 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "mayfly.selector" $ | nindent 6 }}
      app.kubernetes.io/component: peers
  endpoints:
    - port: http
      interval: {{ .interval }}
      basicAuth:
        username: {name: {{ $name }}-metrics-user, key: user}
        {{- if .passwordSecret }}
        password: {name: {{ quote .passwordSecret }}, key: password}
        {{- else }}
        password: {name: {{ include "mayfly.passwordSecret" $ | quote }}, key: {{ quote $.Values.password.key }}}
        {{- end }}
      {{- /* The alerts take one job for one Raft group, so each shard of each release has its own. */}}
      relabelings:
        - sourceLabels: [__meta_kubernetes_namespace, __meta_kubernetes_service_name]
          separator: /
          regex: (.*)-peers
          targetLabel: job
      {{- if $.Values.tls.enabled }}
      {{- $secret := quote $.Values.tls.existingSecret }}
      scheme: https
      tlsConfig:
        serverName: {{ $name }}.{{ include "mayfly.domain" $ }}
        ca: {secret: {name: {{ $secret }}, key: ca.crt}}
        {{- if $.Values.tls.requireClientCertificates }}
        cert: {secret: {name: {{ $secret }}, key: tls.crt}}
        keySecret: {name: {{ $secret }}, key: tls.key}
        {{- end }}
      {{- end }}
{{- end }}
{{- end }}
{{- if .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  {{- include "mayfly.metadata" . | nindent 2 }}
    {{- with .Values.alerts.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- $jobs := printf `job=~"%s/%s(-shard[0-9]+)?"` .Release.Namespace $name }}
  {{- .Files.Get "files/alerts.yml" | replace `job="mayfly"` $jobs | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  {{- include "mayfly.metadata" . | nindent 2 }}
    {{- with .Values.dashboard.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
data:
  mayfly.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
