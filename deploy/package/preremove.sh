#!/bin/sh
# An upgrade runs this too. For a removal dpkg passes "remove", and rpm the number of versions that will be left.
set -e
if { [ "$1" = remove ] || [ "$1" = 0 ]; } && [ -d /run/systemd/system ]; then
	systemctl disable --now mayfly.service
fi
