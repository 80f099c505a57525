# Three Mayfly nodes for development, on 127.0.0.1:6379, 6380 and 6381:
#
#   docker compose -f deploy/docker-compose.yml up --build
#
# docs/running.md lists the variables that change it.

x-node: &node
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    args:
      BUILDER_IMAGE: ${BUILDER_IMAGE:-golang:1.26}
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

volumes:
  data1:
  data2:
  data3:
