# The tests of a release in deploy give its files to these programs, and install
# its .deb in containers made from a Debian 12 tree.
apt_install debootstrap debian-archive-keyring fish zsh mandoc rpm cpio openssl
if [[ ! -e $DEBIAN_ROOT/.complete ]]; then
	# An interrupted run may have left /proc mounted in the tree.
	rm -rf --one-file-system "$DEBIAN_ROOT"
	debootstrap --variant=minbase --include=systemd,systemd-sysv,openssl,sudo,redis-tools bookworm "$DEBIAN_ROOT" \
		>"$cache/debootstrap.log" || { tail "$cache/debootstrap.log"; exit 1; }
	rm "$DEBIAN_ROOT"/var/cache/apt/archives/*.deb
	touch "$DEBIAN_ROOT/.complete"
fi
