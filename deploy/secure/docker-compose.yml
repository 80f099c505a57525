# The three nodes of ../docker-compose.yml with a password, a cluster secret and TLS.
# docs/how-to/compose.md makes the files in ./secrets, and starts them.

x-node: &node
  secrets: [password, cluster-secret, tls.crt, tls.key]
  environment:
    MAYFLY_REQUIREPASS: ""
    MAYFLY_REQUIREPASS_FILE: /run/secrets/password
    MAYFLY_CLUSTER_SECRET: ""
    MAYFLY_CLUSTER_SECRET_FILE: /run/secrets/cluster-secret
    MAYFLY_TLS_CERT_FILE: /run/secrets/tls.crt
    MAYFLY_TLS_KEY_FILE: /run/secrets/tls.key
    MAYFLY_PROTECTED_MODE: "yes"

services:
  mayfly1:
    <<: *node
    extends: {file: ../docker-compose.yml, service: mayfly1}

  mayfly2:
    <<: *node
    extends: {file: ../docker-compose.yml, service: mayfly2}

  mayfly3:
    <<: *node
    extends: {file: ../docker-compose.yml, service: mayfly3}

  prometheus:
    extends: {file: ../docker-compose.yml, service: prometheus}
    profiles: [monitoring]
    secrets: [password, tls.crt]
    environment:
      MAYFLY_REQUIREPASS: ""
    entrypoint: [prometheus, --config.file=/etc/prometheus-tls.yml, --storage.tsdb.path=/prometheus]
    volumes:
      - ./prometheus.yml:/etc/prometheus-tls.yml:ro

  grafana:
    extends: {file: ../docker-compose.yml, service: grafana}
    profiles: [monitoring]

secrets:
  password: {file: ./secrets/password}
  cluster-secret: {file: ./secrets/cluster-secret}
  tls.crt: {file: ./secrets/tls.crt}
  tls.key: {file: ./secrets/tls.key}

volumes:
  data1:
  data2:
  data3:
