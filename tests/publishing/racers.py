"""Publishes models from forked processes, all at once, into one new root after another.

Run as: racers.py FOLDER FIRST MODEL... It prints each round's exit codes. In every other round the last is killed.
"""

import os
import signal
import sys
import time

from hartm_spark import InputError
from tests.publishing.helpers import publish

ROUNDS = 4


def forked(model, root):
    if pid := os.fork():
        return pid
    try:
        publish(model, root, keep=1)
        os._exit(0)
    except InputError:
        os._exit(2)
    finally:
        os._exit(1)


if __name__ == "__main__":
    folder, first, *models = sys.argv[1:]
    for number in range(ROUNDS):
        root = f"{folder}/{number}"
        os.waitpid(forked(first, root), 0)
        pids = [forked(model, root) for model in models]
        if number % 2:
            time.sleep(0.03 * number)
            os.kill(pids[-1], signal.SIGKILL)
        print(*(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in pids), flush=True)
