#!/bin/sh
# An upgrade restarts a running node. An installation starts none, since a node
# that is not yet configured would form a cluster of its own.
set -e
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	systemctl try-restart mayfly.service || echo "mayfly did not restart: see journalctl -u mayfly" >&2
fi
