# Debian's own redis.conf, from the tree that redis.sh has made.
export REDIS_CONF=$cache/trixie/etc/redis/redis.conf
