#!/usr/bin/env bash
# Remakes the fixtures here with the three servers in PATH. Only Redis 8.0 takes HPEXPIREAT.
set -euo pipefail
cd "$(dirname "$0")"
socket=$(mktemp -d)/socket
for pair in redis-server-7.0:redis-7.0 redis-server:redis-8.0 valkey-server:valkey-8.1; do
	rm -f "${pair#*:}.rdb"
	"${pair%:*}" --port 0 --unixsocket "$socket" --dbfilename "${pair#*:}.rdb" --maxmemory-policy allkeys-lfu \
		--hash-max-listpack-value 4 --zset-max-listpack-value 4 --list-max-listpack-size 2 >/dev/null &
	until redis-cli -s "$socket" ping &>/dev/null; do sleep 0.1; done
	redis-cli -s "$socket" >/dev/null <<'END'
FUNCTION LOAD "#!lua name=lib\nredis.register_function('f', function() return 1 end)"
SET number -70000 PXAT 4102444800000
SET compressed abcabcabcabcabcabcabcabcabcabcabcabc
RPUSH list a 7 -300 70000 -9000000 5000000000
SADD integers -5
SADD words w
ZADD small-zset -inf a 1.5 b
ZADD large-zset 2.5 longer
HSET small-hash f 1
HSET large-hash f longer
HSET small-timed f 1
HPEXPIREAT small-timed 4102444800001 FIELDS 1 f
HSET large-timed f longer
HPEXPIREAT large-timed 4102444800002 FIELDS 1 f
SELECT 3
XADD stream 1-5 f a
XADD stream 2-0 f b
XADD stream 3-0 g c h 4
XGROUP CREATE stream group 0
XREADGROUP GROUP group reader COUNT 2 STREAMS stream >
XDEL stream 2-0
SHUTDOWN SAVE
END
	wait
done
