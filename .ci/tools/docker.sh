# Docker and Compose, for the tests in deploy. The daemon must be running.
command -v docker >/dev/null || apt_install docker.io
docker compose version >/dev/null 2>&1 || command -v docker-compose >/dev/null || apt_install docker-compose
docker version --format 'Docker {{.Server.Version}}'
