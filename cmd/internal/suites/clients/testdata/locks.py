from example import client
from steps import expect, repeat


def step(n):
    name = f"lock:{n}"
    with client.lock(name, timeout=300) as lock:
        expect(client.lock(name).acquire(blocking=False), False)
        expect(lock.extend(300), True)
        expect(client.ttl(name) > 300, True)
        client.pipeline().set("holder", n).rpush("done", n).execute()
    expect(client.exists(name), 0)
    expect(int(client.get("holder")), n)


repeat(step)
