# release.sh runs nfpm in the folder of an archive, to which it has added this one.
name: mayfly
version: ${VERSION}
arch: ${ARCH}
section: database
maintainer: The Mayfly project
description: |
  Replicated cache that speaks the Redis protocol
  Any node of a cluster serves any Redis client, and an acknowledged write
  survives the loss of a minority of the nodes.

# /var/lib/mayfly is not listed, so that no removal touches it. systemd makes it.
contents:
  - {src: mayfly, dst: /usr/bin/mayfly}
  - {src: mayfly.service, dst: /usr/lib/systemd/system/mayfly.service}
  - dst: /etc/mayfly
    type: dir
    file_info: {mode: 0750, group: mayfly}
  - src: mayfly.conf
    dst: /etc/mayfly/mayfly.conf
    type: config|noreplace
    file_info: {mode: 0640, group: mayfly}
  - {src: mayfly.1.gz, dst: /usr/share/man/man1/mayfly.1.gz}
  - {src: completions/mayfly.bash, dst: /usr/share/bash-completion/completions/mayfly}
  - {src: completions/mayfly.fish, dst: /usr/share/fish/vendor_completions.d/mayfly.fish}
  - {src: completions/_mayfly, dst: /usr/share/zsh/vendor-completions/_mayfly, packager: deb}
  - {src: completions/_mayfly, dst: /usr/share/zsh/site-functions/_mayfly, packager: rpm}
  - {dst: /usr/share/doc/mayfly, type: dir}
  - {src: README.md, dst: /usr/share/doc/mayfly/README.md}
  - {src: docs, dst: /usr/share/doc/mayfly/docs, type: tree}
  - {src: deploy, dst: /usr/share/doc/mayfly/deploy, type: tree}

scripts:
  preinstall: package/preinstall.sh
  postinstall: package/postinstall.sh
  preremove: package/preremove.sh
  postremove: package/postremove.sh

overrides:
  deb:
    depends: [passwd]
  rpm:
    depends: [shadow-utils]
