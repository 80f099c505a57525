# OpenSSL, for the commands of the Kubernetes guide.
command -v openssl >/dev/null || apt_install openssl
openssl version
