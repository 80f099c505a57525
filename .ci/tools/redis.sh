# Redis 8.0, the reference, and Valkey. Debian 12 has only Redis 7.0, so they
# come from a Debian 13 tree and run through that tree's own loader and libraries.
trixie=$cache/trixie
if [[ ! -e $trixie/.complete ]]; then
	apt_install debootstrap debian-archive-keyring
	# An interrupted run may have left /proc mounted in the tree.
	rm -rf --one-file-system "$trixie"
	debootstrap --variant=minbase --include=redis-server,valkey-server trixie "$trixie" >"$cache/debootstrap.log" ||
		{ tail "$cache/debootstrap.log"; exit 1; }
	touch "$trixie/.complete"
fi

trixie_loader=$(echo "$trixie"/usr/lib/*-linux-gnu/ld-linux-*.so.*)
for program in {redis,valkey}-{server,cli,benchmark}; do
	printf '#!/usr/bin/env bash\nexec %q --library-path %q %q "$@"\n' \
		"$trixie_loader" "$(dirname "$trixie_loader")" "$trixie/usr/bin/$program" >"$cache/bin/$program"
	chmod +x "$cache/bin/$program"
done
redis-server --version | grep -F ' v=8.0.' || { echo "the reference must be Redis 8.0"; exit 1; }
valkey-server --version
