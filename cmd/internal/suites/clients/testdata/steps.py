"""The loop that work_test.go describes, for the Python clients."""

import itertools
import os
import time


def expect(got, want):
    if got != want:
        raise AssertionError(f"got {got!r}, want {want!r}")


def repeat(step):
    for n in itertools.count():
        try:
            step(n)
            print(f"ok {n}", flush=True)
        except Exception as error:
            print(f"failed {n}: {type(error).__name__} {str(error)!r}", flush=True)
            time.sleep(0.05)
        if os.path.exists("pause"):
            print("paused", flush=True)
        while os.path.exists("pause"):
            time.sleep(0.01)
