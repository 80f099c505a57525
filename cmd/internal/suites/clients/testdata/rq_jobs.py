import time

from rq import get_current_job

from example import queue
from steps import expect, repeat


def square(n):
    get_current_job().connection.rpush("done", n)
    return n * n


def step(n):
    job = queue.enqueue("rq_jobs.square", n)
    while job.get_status() not in ("finished", "failed"):
        time.sleep(0.01)
    expect(job.return_value(), n * n)


if __name__ == "__main__":
    repeat(step)
