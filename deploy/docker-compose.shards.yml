# Two shards of three nodes for development, on 127.0.0.1:6379 to 6384:
#
#   docker compose -f deploy/docker-compose.shards.yml up --build
#
# It takes the variables of docker-compose.yml, which docs/how-to/develop.md lists.

x-container: &container
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    args:
      BUILDER_IMAGE: ${BUILDER_IMAGE:-golang:1.26}
      VERSION: ${BUILD_VERSION:-}
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]

x-main: &main
  MAYFLY_PEER_LISTEN: 0.0.0.0:7379
  MAYFLY_JOIN: mayfly1:7379,mayfly2:7379,mayfly3:7379
  MAYFLY_BOOTSTRAP_EXPECT: "3"
  MAYFLY_CLIENT_SCOPE: cluster
  MAYFLY_CLUSTER_SECRET: ${MAYFLY_CLUSTER_SECRET:-development-only-cluster-secret}
  MAYFLY_REQUIREPASS: ${MAYFLY_REQUIREPASS:-}
  # A client on the host arrives from the bridge's address, which protected
  # mode would refuse. The ports are published on the host's loopback only.
  MAYFLY_PROTECTED_MODE: "no"

x-b: &b
  <<: *main
  MAYFLY_SHARD: b
  MAYFLY_JOIN: mayfly4:7379,mayfly5:7379,mayfly6:7379,mayfly1:7379,mayfly2:7379,mayfly3:7379

services:
  mayfly1:
    <<: *container
    environment:
      <<: *main
      MAYFLY_ID: mayfly1
      MAYFLY_ADVERTISE: 127.0.0.1:${MAYFLY1_PORT:-6379}
      MAYFLY_PEER_ADVERTISE: mayfly1:7379
    ports:
      - 127.0.0.1:${MAYFLY1_PORT:-6379}:6379
      - 127.0.0.1:${MAYFLY1_HTTP_PORT:-8379}:8379
    volumes:
      - data1:/data

  mayfly2:
    <<: *container
    environment:
      <<: *main
      MAYFLY_ID: mayfly2
      MAYFLY_ADVERTISE: 127.0.0.1:${MAYFLY2_PORT:-6380}
      MAYFLY_PEER_ADVERTISE: mayfly2:7379
    ports:
      - 127.0.0.1:${MAYFLY2_PORT:-6380}:6379
      - 127.0.0.1:${MAYFLY2_HTTP_PORT:-8380}:8379
    volumes:
      - data2:/data

  mayfly3:
    <<: *container
    environment:
      <<: *main
      MAYFLY_ID: mayfly3
      MAYFLY_ADVERTISE: 127.0.0.1:${MAYFLY3_PORT:-6381}
      MAYFLY_PEER_ADVERTISE: mayfly3:7379
    ports:
      - 127.0.0.1:${MAYFLY3_PORT:-6381}:6379
      - 127.0.0.1:${MAYFLY3_HTTP_PORT:-8381}:8379
    volumes:
      - data3:/data

  mayfly4:
    <<: *container
    environment:
      <<: *b
      MAYFLY_ID: mayfly4
      MAYFLY_ADVERTISE: 127.0.0.1:${MAYFLY4_PORT:-6382}
      MAYFLY_PEER_ADVERTISE: mayfly4:7379
    ports:
      - 127.0.0.1:${MAYFLY4_PORT:-6382}:6379
      - 127.0.0.1:${MAYFLY4_HTTP_PORT:-8382}:8379
    volumes:
      - data4:/data

  mayfly5:
    <<: *container
    environment:
      <<: *b
      MAYFLY_ID: mayfly5
      MAYFLY_ADVERTISE: 127.0.0.1:${MAYFLY5_PORT:-6383}
      MAYFLY_PEER_ADVERTISE: mayfly5:7379
    ports:
      - 127.0.0.1:${MAYFLY5_PORT:-6383}:6379
      - 127.0.0.1:${MAYFLY5_HTTP_PORT:-8383}:8379
    volumes:
      - data5:/data

  mayfly6:
    <<: *container
    environment:
      <<: *b
      MAYFLY_ID: mayfly6
      MAYFLY_ADVERTISE: 127.0.0.1:${MAYFLY6_PORT:-6384}
      MAYFLY_PEER_ADVERTISE: mayfly6:7379
    ports:
      - 127.0.0.1:${MAYFLY6_PORT:-6384}:6379
      - 127.0.0.1:${MAYFLY6_HTTP_PORT:-8384}:8379
    volumes:
      - data6:/data

  # Evens out the slots once main has admitted the shard b, and exits.
  rebalance:
    <<: *container
    restart: on-failure
    command: [shards, rebalance, --addr, "mayfly4:6379"]
    environment:
      MAYFLY_PASSWORD: ${MAYFLY_REQUIREPASS:-}
    healthcheck: {disable: true}
    depends_on:
      mayfly4: {condition: service_healthy}

volumes:
  data1:
  data2:
  data3:
  data4:
  data5:
  data6:
