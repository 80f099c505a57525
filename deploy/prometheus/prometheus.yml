global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: mayfly
    # Compose writes MAYFLY_REQUIREPASS to this file. A node with no password accepts any.
    basic_auth:
      username: default
      password_file: /tmp/mayfly-password
    static_configs:
      - targets: ["mayfly1:8379", "mayfly2:8379", "mayfly3:8379"]
