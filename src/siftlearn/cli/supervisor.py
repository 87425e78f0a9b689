"""Runs a command so that faults are one line and Ctrl-C acts at once."""

import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, NoReturn

from cyclopts import App, CycloptsError

from siftlearn.cli.console import say

BAD_INPUT, FAILURE, INTERRUPTED = 2, 1, 130
_SECONDS_BETWEEN_LOOKS = 0.05


def _stop_now(number: int, frame: Any) -> NoReturn:
    """End the process without waiting for a kernel or the compiler to return."""
    if writers := sys.modules.get("siftlearn.io.atomic"):
        getattr(writers, "discard_unfinished", lambda: None)()
    show_cursor = "\x1b[?25h" if sys.stderr.isatty() else ""
    os.write(2, f"{show_cursor}\nInterrupted.\n".encode())
    os._exit(128 + number)


def _run_interruptibly(job: Callable[[], None]) -> None:
    """Run `job` in a thread, which leaves the main one, the only one to get signals, free."""
    outcome: Future[None] = Future()

    def work() -> None:
        try:
            job()
            outcome.set_result(None)
        except BaseException as error:
            outcome.set_exception(error)

    earlier = {
        number: signal.signal(number, _stop_now) for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        worker = threading.Thread(target=work, daemon=True)
        worker.start()
        while worker.is_alive():
            worker.join(_SECONDS_BETWEEN_LOOKS)
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    outcome.result()


def _show_warning(*parts: Any, **_: Any) -> None:
    say(f"Warning: {parts[0]}")


def supervise(app: App, arguments: Sequence[str] | None) -> int:
    """Parse the arguments, run their command, and return its exit code."""
    if arguments is None:
        # The process ends with the command, and most of its objects are modules' own: looking
        # for cycles among them would take a fifth of a short run.
        gc.set_threshold(200_000)
        for stream in sys.stdout, sys.stderr:
            getattr(stream, "reconfigure", dict)(errors="replace")
    try:
        command, bound, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            _run_interruptibly(lambda: command(*bound.args, **bound.kwargs))
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILURE
    except (CycloptsError, ValueError, OSError) as error:
        say("Error: " + " ".join(str(error).splitlines()))
        return BAD_INPUT
    except MemoryError:
        say("Error: out of memory. Use fewer rows, or leave columns out with --ignore.")
        return FAILURE
    finally:
        if arguments is None:
            gc.freeze()
    return 0
