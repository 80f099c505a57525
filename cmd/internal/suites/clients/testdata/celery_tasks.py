from celery import chord

from example import app
from steps import expect, repeat


@app.task(name="square")
def square(n):
    return n * n


@app.task(name="total")
def total(squares, n):
    app.backend.client.rpush("done", n)
    return sum(squares)


def step(n):
    result = chord([square.s(n), square.s(3)])(total.s(n))
    expect(result.get(timeout=60), n * n + 9)


if __name__ == "__main__":
    # By default a client tries for 20 s to reach its results before it raises.
    app.conf.result_backend_transport_options = {"retry_policy": {"max_retries": 1}}
    repeat(step)
