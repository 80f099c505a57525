#!/bin/sh
# Builds a release: archives, Debian and RPM packages, the Helm chart and checksums. It prints their paths.
# Usage: deploy/release.sh VERSION [FOLDER]     (the folder defaults to dist)
set -eu
nfpm=github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0

version=${1:?usage: deploy/release.sh VERSION [FOLDER]}
version=${version#v}
# Helm takes nothing else, and dpkg and rpm order these rightly.
if ! printf '%s\n' "$version" | grep -Eqx '[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?'; then
	echo "release.sh: the version must be like 1.2.3 or 1.2.3-rc.1, not '$1'" >&2
	exit 2
fi
umask 022
mkdir -p "${2:-dist}"
out=$(cd "${2:-dist}" && pwd)
cd "$(dirname "$0")/.."
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$stage/out" "$stage/common/completions" "$stage/common/deploy" "$stage/chart"
export CGO_ENABLED=0

# build PATH compiles mayfly for GOOS and GOARCH.
build() { go build -trimpath -ldflags "-s -w -X $(go list -m)/node.Version=$version" -o "$1" ./cmd/mayfly; }

# archive PARENT FOLDER NAME packs a folder. Its owner and modes are not those of the clone.
archive() {
	chmod -R u=rwX,go=rX "$1/$2"
	tar -C "$1" --owner=0 --group=0 --numeric-owner -czf "$stage/out/$3" "$2"
}

GOBIN=$stage go install "$nfpm"
build "$stage/mayfly"
"$stage/mayfly" completion bash >"$stage/common/completions/mayfly.bash"
"$stage/mayfly" completion zsh >"$stage/common/completions/_mayfly"
"$stage/mayfly" completion fish >"$stage/common/completions/mayfly.fish"
"$stage/mayfly" man >"$stage/common/mayfly.1"
cp -R README.md docs deploy/mayfly.service deploy/package/mayfly.conf "$stage/common"
cp -R deploy/prometheus deploy/grafana "$stage/common/deploy" # where the manual's links lead
rm "$stage/common/deploy/prometheus/alerts_test.yml"

for target in ${TARGETS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}; do
	os=${target%/*} arch=${target#*/}
	name=mayfly-$version-$os-$arch
	cp -R "$stage/common" "$stage/$name"
	(export GOOS="$os" GOARCH="$arch" && build "$stage/$name/mayfly")
	archive "$stage" "$name" "$name.tar.gz"
	[ "$os" = linux ] || continue
	cp -R deploy/package "$stage/$name"
	gzip -9n "$stage/$name/mayfly.1"
	for format in deb rpm; do
		(cd "$stage/$name" && VERSION=$version ARCH=$arch \
			"$stage/nfpm" package --config package/nfpm.yaml --packager $format --target "$stage/out" >/dev/null)
	done
done

cp -RL deploy/helm/mayfly "$stage/chart"
sed -e "s/^version:.*/version: $version/" -e "s/^appVersion:.*/appVersion: \"$version\"/" \
	deploy/helm/mayfly/Chart.yaml >"$stage/chart/mayfly/Chart.yaml"
archive "$stage/chart" mayfly "mayfly-$version.tgz"

cd "$stage/out"
shasum -a 256 -- * >"$stage/sums"
mv "$stage/sums" "mayfly-$version.sha256"
for file in *; do
	mv "$file" "$out"
	echo "$out/$file"
done
