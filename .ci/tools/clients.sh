# The client libraries and frameworks that cmd/internal/suites/clients runs.
apt_install python3-redis python3-django-redis python3-celery python3-rq ruby-redis ruby-sidekiq php-cli php-redis
