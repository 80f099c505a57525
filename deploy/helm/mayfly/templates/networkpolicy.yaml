{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "mayfly.name" . }}
  {{- include "mayfly.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "mayfly.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              {{- include "mayfly.selector" . | nindent 14 }}
      ports: [{port: 6379}, {port: 7379}, {port: 7379, protocol: UDP}]
    {{- /* A rule with an empty "from" would let everyone in. */}}
    {{- with .Values.networkPolicy.clients }}
    - from: {{ toJson . }}
      ports:
        - port: 6379
        {{- if gt (int $.Values.shards) 1 }}
        - port: 6380
        {{- end }}
    {{- end }}
    {{- with .Values.networkPolicy.monitoring }}
    - from: {{ toJson . }}
      ports: [{port: 8379}]
    {{- end }}
{{- end }}
