#!/bin/sh
# The user comes before the files, some of which have its group. It stays after a removal, as its data does.
set -e
getent group mayfly >/dev/null || groupadd --system mayfly
getent passwd mayfly >/dev/null ||
	useradd --system --gid mayfly --home-dir /var/lib/mayfly --no-create-home --shell /usr/sbin/nologin mayfly
