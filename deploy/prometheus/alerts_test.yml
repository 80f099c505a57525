# Each alert is silent for ten sound minutes, and fires in the ten bad ones that follow.
rule_files: [alerts.yml]
evaluation_interval: 30s
tests:
  - interval: 30s
    input_series:
      - series: 'up{job="mayfly",instance="n1"}'
        values: 1x20 0x20
    alert_rule_test:
      - {eval_time: 10m, alertname: MayflyNodeDown, exp_alerts: []}
      - eval_time: 19m
        alertname: MayflyNodeDown
        exp_alerts:
          - exp_labels: {severity: warning, job: mayfly, instance: n1}
            exp_annotations: {summary: "A node is down or has not caught up."}
  - interval: 30s
    input_series:
      - series: 'up{job="mayfly",instance="n1"}'
        values: 1x40
      - series: 'mayfly_raft_is_leader{job="mayfly",instance="n1"}'
        values: 1x20 stale
    alert_rule_test:
      - {eval_time: 10m, alertname: MayflyNoLeader, exp_alerts: []}
      - eval_time: 19m
        alertname: MayflyNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, job: mayfly}
            exp_annotations: {summary: "No node leads, so writes fail."}
  - interval: 30s
    input_series:
      - series: 'mayfly_raft_voters{job="mayfly",instance="n1"}'
        values: 3x40
      - series: 'mayfly_raft_voters_alive{job="mayfly",instance="n1"}'
        values: 3x20 2x20
    alert_rule_test:
      - {eval_time: 10m, alertname: MayflyNoSpareVoter, exp_alerts: []}
      - eval_time: 19m
        alertname: MayflyNoSpareVoter
        exp_alerts:
          - exp_labels: {severity: warning, job: mayfly}
            exp_annotations: {summary: "One more failure would cost the quorum."}
  - interval: 30s
    input_series:
      - series: 'mayfly_raft_commit_index{job="mayfly",instance="n1"}'
        values: 0+10x40
      - series: 'mayfly_raft_applied_index{job="mayfly",instance="n1"}'
        values: 0+10x20 200x20
    alert_rule_test:
      - {eval_time: 10m, alertname: MayflyReplicationLag, exp_alerts: []}
      - eval_time: 19m
        alertname: MayflyReplicationLag
        exp_alerts:
          - exp_labels: {severity: warning, job: mayfly, instance: n1}
            exp_annotations: {summary: "A node is over a minute behind."}
  - interval: 30s
    input_series:
      - series: 'mayfly_expiry_lag_seconds_bucket{job="mayfly",instance="n1",le="0.5"}'
        values: 0+10x20 200x20
      - series: 'mayfly_expiry_lag_seconds_bucket{job="mayfly",instance="n1",le="4"}'
        values: 0+10x40
      - series: 'mayfly_expiry_lag_seconds_bucket{job="mayfly",instance="n1",le="+Inf"}'
        values: 0+10x40
    alert_rule_test:
      - {eval_time: 10m, alertname: MayflyExpiryLag, exp_alerts: []}
      - eval_time: 19m
        alertname: MayflyExpiryLag
        exp_alerts:
          - exp_labels: {severity: warning, job: mayfly, instance: n1}
            exp_annotations: {summary: "Keys are removed over a second late."}
  - interval: 30s
    input_series:
      - series: 'mayfly_memory_used_bytes{job="mayfly",instance="n1"}'
        values: 99x40
      - series: 'mayfly_memory_max_bytes{job="mayfly",instance="n1"}'
        values: 100x40
      - series: 'mayfly_evicted_keys_total{job="mayfly",instance="n1"}'
        values: 0+10x20 200x20
    alert_rule_test:
      - {eval_time: 10m, alertname: MayflyMemory, exp_alerts: []}
      - eval_time: 19m
        alertname: MayflyMemory
        exp_alerts:
          - exp_labels: {severity: warning, job: mayfly, instance: n1}
            exp_annotations: {summary: "Memory is full and eviction is not making room."}
  - interval: 30s
    input_series:
      - series: 'mayfly_clock_skew_seconds{job="mayfly",instance="n1"}'
        values: 0.2x20 -3x20
    alert_rule_test:
      - {eval_time: 10m, alertname: MayflyClockSkew, exp_alerts: []}
      - eval_time: 19m
        alertname: MayflyClockSkew
        exp_alerts:
          - exp_labels: {severity: warning, job: mayfly, instance: n1}
            exp_annotations: {summary: "A clock is over a second from cluster time."}
  - interval: 30s
    input_series:
      - series: 'mayfly_digest_mismatch{job="mayfly",instance="n1"}'
        values: 0x20 1 0x19
    alert_rule_test:
      - {eval_time: 10m, alertname: MayflyDigestMismatch, exp_alerts: []}
      - eval_time: 19m
        alertname: MayflyDigestMismatch
        exp_alerts:
          - exp_labels: {severity: critical, job: mayfly, instance: n1}
            exp_annotations: {summary: "A node held data that differed from the majority."}
  - interval: 30s
    input_series:
      - series: 'mayfly_snapshot_failures_total{job="mayfly",instance="n1"}'
        values: 3x20 4+1x19
    alert_rule_test:
      - {eval_time: 10m, alertname: MayflySnapshotFailing, exp_alerts: []}
      - eval_time: 19m
        alertname: MayflySnapshotFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: mayfly, instance: n1}
            exp_annotations: {summary: "A node could not write a snapshot, so its log grows."}
  - interval: 30s
    input_series:
      - series: 'mayfly_feed_dropped_records_total{job="mayfly",instance="n1"}'
        values: 3x20 4+1x19
    alert_rule_test:
      - {eval_time: 10m, alertname: MayflyFeedDropping, exp_alerts: []}
      - eval_time: 19m
        alertname: MayflyFeedDropping
        exp_alerts:
          - exp_labels: {severity: warning, job: mayfly}
            exp_annotations: {summary: "A change feed has lost records that a consumer had not read."}
  - interval: 30s
    input_series:
      - series: 'mayfly_once_bytes{job="mayfly",instance="n1"}'
        values: 60x20 80x19
      - series: 'mayfly_once_max_bytes{job="mayfly",instance="n1"}'
        values: 100x40
    alert_rule_test:
      - {eval_time: 10m, alertname: MayflyOnceTokens, exp_alerts: []}
      - eval_time: 19m
        alertname: MayflyOnceTokens
        exp_alerts:
          - exp_labels: {severity: warning, job: mayfly}
            exp_annotations: {summary: "The table of ONCE tokens is filling up."}
  - interval: 30s
    input_series:
      - series: 'mayfly_feed_lag_seconds{job="mayfly",instance="n1"}'
        values: 200x20 400x19
    alert_rule_test:
      - {eval_time: 10m, alertname: MayflyFeedLag, exp_alerts: []}
      - eval_time: 19m
        alertname: MayflyFeedLag
        exp_alerts:
          - exp_labels: {severity: warning, job: mayfly}
            exp_annotations: {summary: "A feed's consumer group is over five minutes behind."}
  - interval: 30s
    input_series:
      - series: 'mayfly_disk_free_bytes{job="mayfly",instance="n1"}'
        values: 50x20 30x19
      - series: 'mayfly_disk_size_bytes{job="mayfly",instance="n1"}'
        values: 100x40
      - series: 'mayfly_disk_used_bytes{job="mayfly",instance="n1"}'
        values: 40x40
    alert_rule_test:
      - {eval_time: 10m, alertname: MayflyDiskLow, exp_alerts: []}
      - eval_time: 19m
        alertname: MayflyDiskLow
        exp_alerts:
          - exp_labels: {severity: warning, job: mayfly, instance: n1}
            exp_annotations: {summary: "A data folder's disk may have no room for the next snapshot."}
  - interval: 30s
    input_series:
      - series: 'mayfly_backup_age_seconds{job="mayfly",instance="n1"}'
        values: 6600+30x40
      - series: 'mayfly_backup_interval_seconds{job="mayfly",instance="n1"}'
        values: 3600x40
    alert_rule_test:
      - {eval_time: 10m, alertname: MayflyBackupStale, exp_alerts: []}
      - eval_time: 19m
        alertname: MayflyBackupStale
        exp_alerts:
          - exp_labels: {severity: warning, job: mayfly, instance: n1}
            exp_annotations: {summary: "A node has missed two scheduled backups."}
  - interval: 30s
    input_series:
      - series: 'mayfly_import_idle_seconds{job="mayfly",instance="n1"}'
        values: 10x20 40+30x19
    alert_rule_test:
      - {eval_time: 10m, alertname: MayflyImportStalled, exp_alerts: []}
      - eval_time: 19m
        alertname: MayflyImportStalled
        exp_alerts:
          - exp_labels: {severity: critical, job: mayfly}
            exp_annotations: {summary: "An import has gone silent, and the cluster refuses writes."}
  - interval: 30s
    input_series:
      # It comes within 14 days at 11 minutes. Zero is for a file that the node does not have.
      - series: 'mayfly_tls_certificate_expiry_timestamp_seconds{job="mayfly",instance="n1",file="tls-cert-file"}'
        values: 1210260x40
      - series: 'mayfly_tls_certificate_expiry_timestamp_seconds{job="mayfly",instance="n1",file="tls-ca-cert-file"}'
        values: 0x40
    alert_rule_test:
      - {eval_time: 10m, alertname: MayflyCertificateExpiring, exp_alerts: []}
      - eval_time: 19m
        alertname: MayflyCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, job: mayfly, instance: n1, file: tls-cert-file}
            exp_annotations: {summary: "A TLS certificate expires within 14 days."}
  - interval: 30s
    input_series:
      - series: 'mayfly_mirror_lag_seconds{job="mayfly",instance="n1"}'
        values: 1x20 30+30x19
    alert_rule_test:
      - {eval_time: 10m, alertname: MayflyMirrorLag, exp_alerts: []}
      - eval_time: 19m
        alertname: MayflyMirrorLag
        exp_alerts:
          - exp_labels: {severity: warning, job: mayfly}
            exp_annotations: {summary: "A mirror is over a minute behind, or has stopped."}
  - interval: 30s
    input_series:
      - series: 'mayfly_shards{job="mayfly",instance="n1"}'
        values: 2x40
      - series: 'mayfly_shard_up{job="mayfly",instance="n1",name="main"}'
        values: 1x40
      - series: 'mayfly_shard_up{job="mayfly",instance="n1",name="b"}'
        values: 1x20 0x20
      - series: 'mayfly_shards{job="alone",instance="n1"}'
        values: 1x40
      - series: 'mayfly_shard_up{job="alone",instance="n1",name="main"}'
        values: 0x40
    alert_rule_test:
      - {eval_time: 10m, alertname: MayflyShardDown, exp_alerts: []}
      - eval_time: 19m
        alertname: MayflyShardDown
        exp_alerts:
          - exp_labels: {severity: critical, job: mayfly, name: b}
            exp_annotations: {summary: "Half the nodes or more cannot reach a shard, so commands on its keys fail."}
  - interval: 30s
    input_series:
      - series: 'mayfly_slots_to_move{job="mayfly",instance="n1"}'
        values: 8000-100x20 6000x30
    alert_rule_test:
      - {eval_time: 10m, alertname: MayflyMoveStuck, exp_alerts: []}
      - eval_time: 22m
        alertname: MayflyMoveStuck
        exp_alerts:
          - exp_labels: {severity: warning, job: mayfly}
            exp_annotations: {summary: "No move of slots has ended for ten minutes."}
  # A sound shard hides nothing of another, whose log has its own indexes.
  - interval: 30s
    input_series:
      - series: 'up{job="mayfly",instance="n1"}'
        values: 1x40
      - series: 'up{job="mayfly",instance="b1"}'
        values: 1x40
      - series: 'mayfly_raft_is_leader{job="mayfly",instance="n1"}'
        values: 1x40
      - series: 'mayfly_raft_is_leader{job="mayfly",instance="b1",shard="b"}'
        values: 1x20 0x20
      - series: 'mayfly_raft_commit_index{job="mayfly",instance="n1"}'
        values: 9000+10x40
      - series: 'mayfly_raft_applied_index{job="mayfly",instance="n1"}'
        values: 9000+10x40
      - series: 'mayfly_raft_commit_index{job="mayfly",instance="b1",shard="b"}'
        values: 0+10x40
      - series: 'mayfly_raft_applied_index{job="mayfly",instance="b1",shard="b"}'
        values: 0+10x20 200x20
      - series: 'mayfly_feed_lag_seconds{job="mayfly",instance="n1"}'
        values: 0x40
      - series: 'mayfly_feed_lag_seconds{job="mayfly",instance="b1",shard="b"}'
        values: 0x20 400x20
    alert_rule_test:
      - {eval_time: 10m, alertname: MayflyNoLeader, exp_alerts: []}
      - eval_time: 19m
        alertname: MayflyNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, job: mayfly, shard: b}
            exp_annotations: {summary: "No node leads, so writes fail."}
      - {eval_time: 10m, alertname: MayflyReplicationLag, exp_alerts: []}
      - eval_time: 19m
        alertname: MayflyReplicationLag
        exp_alerts:
          - exp_labels: {severity: warning, job: mayfly, instance: b1, shard: b}
            exp_annotations: {summary: "A node is over a minute behind."}
      - {eval_time: 10m, alertname: MayflyFeedLag, exp_alerts: []}
      - eval_time: 19m
        alertname: MayflyFeedLag
        exp_alerts:
          - exp_labels: {severity: warning, job: mayfly, shard: b}
            exp_annotations: {summary: "A feed's consumer group is over five minutes behind."}
