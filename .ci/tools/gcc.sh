# The race detector needs a C compiler. Mayfly itself does not.
apt_install gcc libc6-dev
