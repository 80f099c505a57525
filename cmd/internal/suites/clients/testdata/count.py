import time

from redis import ConnectionError

from example import client
from steps import repeat


def step(_):
    try:
        client.incr("count:redis-py")
    except ConnectionError:
        # redis-py 4 leaves it to the caller to send a command again.
        client.incr("count:redis-py")
    time.sleep(0.005)


repeat(step)
