"""Work that cannot run in a forked process is handed to a fresh one.

A fork copies no threads. So in a DataLoader's worker, polars waits forever for its parent's thread
pool, and CUDA refuses to start. Such a worker is a daemon, which `multiprocessing` lets have no
child, so the fresh process is started directly.
"""

import os
import subprocess
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from capcheck.core.errors import CapcheckError

Work = Callable[[Any], Any]

_forked = False


def _note_fork() -> None:
    global _forked
    _forked = "polars" in sys.modules or "torch" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def outside_fork(make: Callable[[], Work]) -> Work:
    """Gives `make()`, or in a forked process a stand-in that runs it in a fresh one."""
    return _Proxy(make) if _forked else make()


def when_gone(owner: object, clean_up: Callable[[], object]) -> None:
    """Run `clean_up` once `owner` is collected, or at exit. A fork's copy leaves it to us."""
    weakref.finalize(owner, _only_in, os.getpid(), clean_up)


def _only_in(process: int, clean_up: Callable[[], object]) -> None:
    if os.getpid() == process:
        clean_up()


class _Proxy:
    def __init__(self, make: Callable[[], Work]) -> None:
        from multiprocessing import Pipe

        self._line, theirs = Pipe()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-c", f"import {__name__} as f; f.serve({theirs.fileno()})"],
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
        when_gone(self, partial(_hang_up, self._line, process))
        self(make)

    def __call__(self, argument: Any) -> Any:
        import cloudpickle

        message = cloudpickle.dumps(argument)
        try:
            self._line.send_bytes(message)
            error, result = self._line.recv()
        except (EOFError, OSError):
            raise CapcheckError(
                "The process that runs a worker's models has died, most likely for lack of "
                "memory. Each worker holds its own copy of them, so use fewer workers."
            ) from None
        if error:
            raise error
        return result


def _hang_up(line: Any, process: "subprocess.Popen[bytes]") -> None:
    line.close()
    process.wait()


def serve(handle: int) -> None:
    """The first message makes the work, and each later one is an argument for it."""
    from multiprocessing.connection import Connection

    import cloudpickle

    work = None
    with Connection(handle) as line, suppress(EOFError, OSError, KeyboardInterrupt):
        while message := line.recv_bytes():
            try:
                given, result = cloudpickle.loads(message), None
                if work is None:
                    work = given()
                else:
                    result = work(given)
                reply = None, result
            except Exception as error:
                line.send_bytes(cloudpickle.dumps((error, None)))
            else:
                line.send_bytes(cloudpickle.dumps(reply))
