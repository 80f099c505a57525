# The dashboard's tests drive Chromium, and those of the metrics run Prometheus and the Redis exporter.
apt_install chromium prometheus prometheus-redis-exporter
