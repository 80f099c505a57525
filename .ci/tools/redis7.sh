# Debian 12's own Redis 7.0, for the RDB round trips. Its server and its file checker
# are one program, which goes by the name it is called with. Taking it from
# redis-tools starts no service.
apt_install redis-tools
ln -sf /usr/bin/redis-check-rdb "$cache/bin/redis-server-7.0"
redis-server-7.0 --version | grep -F ' v=7.0.' || { echo "redis-tools must be Redis 7.0"; exit 1; }
