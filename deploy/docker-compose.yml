# Three Mayfly nodes for development, on 127.0.0.1:6379, 6380 and 6381:
#
#   docker compose -f deploy/docker-compose.yml up --build
#
# docs/how-to/develop.md lists the variables that change it.

x-node: &node
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    args:
      BUILDER_IMAGE: ${BUILDER_IMAGE:-golang:1.26}
      VERSION: ${BUILD_VERSION:-}
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  healthcheck:
    test: [CMD, mayfly, health]
    interval: 5s
    timeout: 5s
    start_period: 30s

x-environment: &environment
  MAYFLY_PEER_LISTEN: 0.0.0.0:7379
  MAYFLY_SENTINEL_LISTEN: 0.0.0.0:26379
  MAYFLY_JOIN: mayfly1:7379,mayfly2:7379,mayfly3:7379
  MAYFLY_BOOTSTRAP_EXPECT: "3"
  MAYFLY_CLIENT_SCOPE: cluster
  MAYFLY_CLUSTER_SECRET: ${MAYFLY_CLUSTER_SECRET:-development-only-cluster-secret}
  MAYFLY_REQUIREPASS: ${MAYFLY_REQUIREPASS:-}
  # A client on the host arrives from the bridge's address, which protected
  # mode would refuse. The ports are published on the host's loopback only.
  MAYFLY_PROTECTED_MODE: "no"

services:
  mayfly1:
    <<: *node
    environment:
      <<: *environment
      MAYFLY_ID: mayfly1
      MAYFLY_ADVERTISE: 127.0.0.1:${MAYFLY1_PORT:-6379}
      MAYFLY_SENTINEL_ADVERTISE: 127.0.0.1:${MAYFLY1_SENTINEL_PORT:-26379}
      MAYFLY_PEER_ADVERTISE: mayfly1:7379
    ports:
      - 127.0.0.1:${MAYFLY1_PORT:-6379}:6379
      - 127.0.0.1:${MAYFLY1_HTTP_PORT:-8379}:8379
      - 127.0.0.1:${MAYFLY1_SENTINEL_PORT:-26379}:26379
    volumes:
      - data1:/data

  mayfly2:
    <<: *node
    environment:
      <<: *environment
      MAYFLY_ID: mayfly2
      MAYFLY_ADVERTISE: 127.0.0.1:${MAYFLY2_PORT:-6380}
      MAYFLY_SENTINEL_ADVERTISE: 127.0.0.1:${MAYFLY2_SENTINEL_PORT:-26380}
      MAYFLY_PEER_ADVERTISE: mayfly2:7379
    ports:
      - 127.0.0.1:${MAYFLY2_PORT:-6380}:6379
      - 127.0.0.1:${MAYFLY2_HTTP_PORT:-8380}:8379
      - 127.0.0.1:${MAYFLY2_SENTINEL_PORT:-26380}:26379
    volumes:
      - data2:/data

  mayfly3:
    <<: *node
    environment:
      <<: *environment
      MAYFLY_ID: mayfly3
      MAYFLY_ADVERTISE: 127.0.0.1:${MAYFLY3_PORT:-6381}
      MAYFLY_SENTINEL_ADVERTISE: 127.0.0.1:${MAYFLY3_SENTINEL_PORT:-26381}
      MAYFLY_PEER_ADVERTISE: mayfly3:7379
    ports:
      - 127.0.0.1:${MAYFLY3_PORT:-6381}:6379
      - 127.0.0.1:${MAYFLY3_HTTP_PORT:-8381}:8379
      - 127.0.0.1:${MAYFLY3_SENTINEL_PORT:-26381}:26379
    volumes:
      - data3:/data

  prometheus:
    profiles: [monitoring]
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    restart: unless-stopped
    cap_drop: [ALL]
    environment:
      MAYFLY_REQUIREPASS: ${MAYFLY_REQUIREPASS:-}
    # Prometheus reads passwords from files, not from its environment.
    entrypoint:
      - /bin/sh
      - -c
      - >-
        umask 077 && printenv MAYFLY_REQUIREPASS >/tmp/mayfly-password &&
        exec prometheus --config.file=/etc/prometheus/prometheus.yml --storage.tsdb.path=/prometheus
    ports:
      - 127.0.0.1:${PROMETHEUS_PORT:-9090}:9090
    volumes:
      - ./prometheus:/etc/prometheus:ro

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    cap_drop: [ALL]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/mayfly.json
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3000}:3000
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro

volumes:
  data1:
  data2:
  data3:
