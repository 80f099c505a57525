global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [/etc/prometheus/alerts.yml]

scrape_configs:
  - job_name: mayfly
    scheme: https
    tls_config:
      ca_file: /run/secrets/tls.crt
    basic_auth:
      username: default
      password_file: /run/secrets/password
    static_configs:
      - targets: ["mayfly1:8379", "mayfly2:8379", "mayfly3:8379"]
