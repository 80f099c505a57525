import django
from django.conf import settings

from example import CACHES
from steps import expect, repeat

settings.configure(CACHES=CACHES, SECRET_KEY="test")
django.setup()

from django.contrib.sessions.backends.cache import SessionStore
from django.core.cache import cache
from django_redis import get_redis_connection


def step(n):
    pages = {f"page:{n}:{part}": {"title": "Grüße", "part": part} for part in range(3)}
    cache.set_many(pages, timeout=600)
    expect(cache.get_many(pages), pages)
    expect(0 < cache.ttl(f"page:{n}:0") <= 600, True)
    expect(cache.delete_pattern(f"page:{n}:*"), 3)

    expect(cache.add(f"hits:{n}", n), True)
    expect(cache.add(f"hits:{n}", 0), False)
    with cache.lock(f"lock:{n}", timeout=600):
        expect(cache.incr(f"hits:{n}", 5), n + 5)

    session = SessionStore()
    session["user"] = n
    session.create()
    expect(SessionStore(session.session_key)["user"], n)
    get_redis_connection().rpush("done", n)


repeat(step)
