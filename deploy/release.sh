#!/bin/sh
# Builds static release archives and their checksums.
# Usage: deploy/release.sh VERSION [FOLDER]     (the folder defaults to dist)
set -eu
version=${1:?usage: deploy/release.sh VERSION [FOLDER]}
mkdir -p "${2:-dist}"
out=$(cd "${2:-dist}" && pwd)
cd "$(dirname "$0")/.."
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

for target in ${TARGETS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}; do
	name=mayfly-$version-${target%/*}-${target#*/}
	mkdir "$stage/$name"
	CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/} go build -trimpath \
		-ldflags "-s -w -X $(go list -m)/node.Version=$version" -o "$stage/$name/mayfly" ./cmd/mayfly
	cp -R README.md docs deploy/mayfly.service "$stage/$name"
	tar -C "$stage" -czf "$out/$name.tar.gz" "$name"
	echo "$out/$name.tar.gz"
done
cd "$out"
shasum -a 256 "mayfly-$version"-*.tar.gz >"mayfly-$version.sha256"
