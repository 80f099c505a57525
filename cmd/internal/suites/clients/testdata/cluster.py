"""A step of cluster_test.go, with redis-py's RedisCluster."""

import logging
import sys
import time

from example import client
from steps import repeat

# redis-py 4 logs each redirection with a traceback.
logging.disable()


def step(n):
    for tag in sys.argv[1:]:
        client.incr(f"{{{tag}}}redis-py:{n}")
    time.sleep(0.02)


repeat(step)
