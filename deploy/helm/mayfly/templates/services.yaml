apiVersion: v1
kind: Service
metadata:
  name: {{ include "mayfly.name" . }}
  {{- include "mayfly.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "mayfly.selector" . | nindent 4 }}
    mayfly/serves-clients: "true"
  ports:
    - {name: redis, port: {{ .Values.service.port }}, targetPort: redis}
    {{- if gt (int .Values.shards) 1 }}
    - {name: cluster, port: 6380, targetPort: cluster}
    {{- end }}
{{- range include "mayfly.shards" . | fromJsonArray }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .prefix }}-peers
  {{- include "mayfly.metadata" $ | nindent 2 }}
    app.kubernetes.io/component: peers
spec:
  clusterIP: None
  {{- /* Nodes must find each other before any of them is ready. */}}
  publishNotReadyAddresses: true
  selector:
    {{- include "mayfly.selector" $ | nindent 4 }}
    mayfly/shard: {{ .name }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
    - {name: peer, port: 7379, targetPort: peer}
    - {name: http, port: 8379, targetPort: http}
{{- end }}
