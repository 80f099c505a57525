# Makes Sentinel give out addresses that work from other containers on the
# project's network, instead of from the host:
#
#   docker compose -f deploy/docker-compose.yml -f deploy/docker-compose.in-network.yml up --build

services:
  mayfly1:
    environment:
      MAYFLY_ADVERTISE: mayfly1:6379
      MAYFLY_SENTINEL_ADVERTISE: mayfly1:26379

  mayfly2:
    environment:
      MAYFLY_ADVERTISE: mayfly2:6379
      MAYFLY_SENTINEL_ADVERTISE: mayfly2:26379

  mayfly3:
    environment:
      MAYFLY_ADVERTISE: mayfly3:6379
      MAYFLY_SENTINEL_ADVERTISE: mayfly3:26379
