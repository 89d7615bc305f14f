"""Saves models from forked processes, which are killed or raced. Run as: saver.py kill|race OLD NEW... OUT."""

import itertools
import os
import signal
import sys

import hartm_spark


def forked(model, out, die_at=None):
    if pid := os.fork():
        return pid
    steps = itertools.count()

    def on_event(event, _):
        touches_files = event == "open" or event.startswith(("os.", "shutil."))
        if touches_files and event != "os.kill" and next(steps) == die_at:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(on_event)
    try:
        model.save(out, overwrite=True)
        os._exit(0)
    except (OSError, hartm_spark.InputError):
        os._exit(2)
    finally:
        os._exit(1)


def report(*pids, out):
    """The exit codes, then the size of the model that a reader finds. A damaged one raises."""
    codes = [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in pids]
    print(*codes, len(hartm_spark.load(out).levels[0].topic_ids), flush=True)
    return codes


if __name__ == "__main__":
    mode, *paths, out = sys.argv[1:]
    old, *others = map(hartm_spark.load, paths)
    for step in itertools.count() if mode == "kill" else range(25):
        old.save(out, overwrite=True)
        codes = report(*(forked(new, out, step if mode == "kill" else None) for new in others), out=out)
        if mode == "kill" and codes != [-signal.SIGKILL]:
            break
