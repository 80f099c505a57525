# docs/how-to/monitor.md says what to do about each. One job is one cluster, or one of its shards.
# The metrics of a node in any shard but main have the label shard.
groups:
  - name: mayfly
    rules:
      - alert: MayflyNodeDown
        expr: up{job="mayfly"} == 0
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "A node is down or has not caught up."}
      - alert: MayflyNoLeader
        expr: max by (job, shard) (mayfly_raft_is_leader or on (job, instance) 0 * up{job="mayfly"}) == 0
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "No node leads, so writes fail."}
      - alert: MayflyNoSpareVoter
        expr: min by (job, shard) (mayfly_raft_voters_alive - floor(mayfly_raft_voters / 2) - 1) < 1
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "One more failure would cost the quorum."}
      - alert: MayflyReplicationLag
        expr: mayfly_raft_applied_index < on (job, shard) group_left max by (job, shard) (mayfly_raft_commit_index offset 1m)
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "A node is over a minute behind."}
      - alert: MayflyExpiryLag
        expr: histogram_quantile(0.99, rate(mayfly_expiry_lag_seconds_bucket[2m])) > 1
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "Keys are removed over a second late."}
      - alert: MayflyMemory
        expr: mayfly_memory_used_bytes / (mayfly_memory_max_bytes > 0) > 1.1 or (mayfly_memory_used_bytes / (mayfly_memory_max_bytes > 0) > 0.95 unless increase(mayfly_evicted_keys_total[2m]) > 0)
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Memory is full and eviction is not making room."}
      - alert: MayflyClockSkew
        expr: abs(mayfly_clock_skew_seconds) > 1
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "A clock is over a second from cluster time."}
      - alert: MayflyDigestMismatch
        expr: max_over_time(mayfly_digest_mismatch[15m]) > 0
        for: 0s
        labels: {severity: critical}
        annotations: {summary: "A node held data that differed from the majority."}
      - alert: MayflySnapshotFailing
        expr: increase(mayfly_snapshot_failures_total[5m]) > 0
        for: 0s
        labels: {severity: warning}
        annotations: {summary: "A node could not write a snapshot, so its log grows."}
      - alert: MayflyFeedDropping
        expr: min by (job, shard) (increase(mayfly_feed_dropped_records_total[5m])) > 0
        for: 0s
        labels: {severity: warning}
        annotations: {summary: "A change feed has lost records that a consumer had not read."}
      - alert: MayflyOnceTokens
        expr: max by (job, shard) (mayfly_once_bytes / mayfly_once_max_bytes) > 0.7
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "The table of ONCE tokens is filling up."}
      - alert: MayflyFeedLag
        expr: min by (job, shard) (mayfly_feed_lag_seconds) > 300
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "A feed's consumer group is over five minutes behind."}
      - alert: MayflyDiskLow
        expr: mayfly_disk_free_bytes < 0.1 * mayfly_disk_size_bytes or mayfly_disk_free_bytes < mayfly_disk_used_bytes
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "A data folder's disk may have no room for the next snapshot."}
      - alert: MayflyBackupStale
        expr: mayfly_backup_age_seconds > 2 * mayfly_backup_interval_seconds
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A node has missed two scheduled backups."}
      - alert: MayflyImportStalled
        expr: min by (job, shard) (mayfly_import_idle_seconds) > 120
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "An import has gone silent, and the cluster refuses writes."}
      - alert: MayflyCertificateExpiring
        expr: (mayfly_tls_certificate_expiry_timestamp_seconds > 0) - time() < 14 * 24 * 3600
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A TLS certificate expires within 14 days."}
      - alert: MayflyMirrorLag
        expr: max by (job) (mayfly_mirror_lag_seconds) > 60
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "A mirror is over a minute behind, or has stopped."}
      - alert: MayflyShardDown
        expr: avg by (job, name) (mayfly_shard_up) <= 0.5 and on (job) max by (job) (mayfly_shards) > 1
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "Half the nodes or more cannot reach a shard, so commands on its keys fail."}
      - alert: MayflyMoveStuck
        expr: min by (job) (mayfly_slots_to_move) > 0 and max by (job) (changes(mayfly_slots_to_move[5m])) == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "No move of slots has ended for ten minutes."}
