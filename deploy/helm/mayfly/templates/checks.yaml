{{- /* What values.schema.json cannot say clearly: combinations, and changes to a running release. It renders nothing. */}}
{{- $values := .Values }}
{{- $name := include "mayfly.name" . }}

{{- if not (regexMatch "^[a-z]([-a-z0-9]{0,30}[a-z0-9])?$" $name) }}
{{- fail (printf "the name %q must start with a letter, and have at most 32 letters, digits and hyphens: set fullnameOverride" $name) }}
{{- end }}
{{- /* Gossip has about 300 bytes for a pod's name and its DNS name, which it carries once for each port. */}}
{{- $prefix := (include "mayfly.shards" . | fromJsonArray | last).prefix }}
{{- $pod := print $prefix (ternary "-replica-10" "-0" (or $values.backups.enabled (gt (int $values.readReplicas) 0))) }}
{{- $host := print $pod "." $prefix "-peers." (include "mayfly.domain" .) }}
{{- if gt (add (len $pod) (mul (len $host) (ternary 3 2 (gt (int $values.shards) 1)))) 300 }}
{{- fail "the pods' DNS names would be too long for the nodes to exchange: set a shorter fullnameOverride" }}
{{- end }}

{{- $limit := dig "limits" "memory" "" ($values.resources | default dict) }}
{{- $settings := $values.settings | default dict }}
{{- if and $limit (hasKey $settings "maxmemory") }}
{{- fail "settings.maxmemory and resources.limits.memory are both set: maxmemory follows the limit, by maxmemoryPercent" }}
{{- else if not (or $limit (hasKey $settings "maxmemory")) }}
{{- fail "set resources.limits.memory or settings.maxmemory: with neither, all nodes would run out of memory together" }}
{{- end }}

{{- $owned := list "id" "dir" "config" "aclfile" "join" "bootstrap-expect" "read-replica" "shard" "shrink-to" "stay-when-removed" "maxmemory-percent" "(http-|peer-|cluster-|tls-)?(listen|advertise)" "requirepass(-file)?" "(accept-)?cluster-secret.*" "tls-.*-file" "backup-.*" }}
{{- range $flag, $_ := $settings }}
{{- if regexMatch (printf "^(%s)$" (join "|" $owned)) $flag }}
{{- fail (printf "settings.%s cannot be set: the chart derives it from its other values" $flag) }}
{{- end }}
{{- end }}

{{- $rules := $values.users.rules | default dict }}
{{- if and $rules $values.users.existingSecret }}
{{- fail "users.rules and users.existingSecret are both set: keep one" }}
{{- end }}
{{- if hasKey $rules "default" }}
{{- fail "users.rules.default cannot be set: that user has the password of the value password" }}
{{- end }}

{{- if and $values.tls.enabled (not $values.tls.existingSecret) }}
{{- fail "tls.enabled needs tls.existingSecret" }}
{{- end }}
{{- if and (not $values.tls.enabled) (or $values.tls.existingSecret $values.tls.requireClientCertificates) }}
{{- fail "tls.existingSecret and tls.requireClientCertificates need tls.enabled" }}
{{- end }}

{{- $monitor := $values.serviceMonitor }}
{{- if and $values.alerts.enabled (not $monitor.enabled) }}
{{- fail "alerts.enabled needs serviceMonitor.enabled, which names the job that the rules watch" }}
{{- end }}
{{- if and $monitor.enabled (ne $monitor.user "default") (not $monitor.passwordSecret) }}
{{- fail "serviceMonitor.user needs serviceMonitor.passwordSecret" }}
{{- end }}
{{- if and $monitor.enabled $values.networkPolicy.enabled (not $values.networkPolicy.monitoring) }}
{{- fail "networkPolicy.enabled would keep Prometheus from serviceMonitor's port: name it in networkPolicy.monitoring" }}
{{- end }}
{{- if and (gt (int $values.shards) 1) (eq (int $values.service.port) 6380) }}
{{- fail "service.port cannot be 6380 with several shards: that is the port of the Redis Cluster protocol" }}
{{- end }}

{{- /* lookup finds nothing under "helm template", so the rest guards only "helm upgrade". */}}
{{- if eq (int $values.voters) 1 }}
{{- range include "mayfly.shards" . | fromJsonArray }}
{{- if gt (lookup "apps/v1" "StatefulSet" $.Release.Namespace .prefix | dig "status" "readyReplicas" 0 | int) 1 }}
{{- fail (printf "voters=1 would lose the majority: first run 'mayfly remove' for every voter but %s-0" .prefix) }}
{{- end }}
{{- end }}
{{- end }}
{{- $going := true }}
{{- range untilStep (int (add1 $values.shards)) 65 1 }}
{{- $shard := print "shard" . }}
{{- $going = and $going (lookup "apps/v1" "StatefulSet" $.Release.Namespace (print $name "-" $shard)) }}
{{- if and $going (not (has $shard $values.drainedShards)) }}
{{- fail (printf "shards=%v would stop %s with its keys: run 'mayfly shards drain %s', then 'forget', and add it to drainedShards" $values.shards $shard $shard) }}
{{- end }}
{{- end }}
{{- /* A name left in the list would let the next shard of that name go with its keys. */}}
{{- range include "mayfly.shards" . | fromJsonArray }}
{{- if has .name $values.drainedShards }}
{{- fail (printf "drainedShards has %s, which shards=%v runs: take it out of the list" .name $values.shards) }}
{{- end }}
{{- end }}
