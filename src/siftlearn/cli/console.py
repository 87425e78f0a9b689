"""Messages on standard error, which leaves standard output to results."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from siftlearn.report.wording import printable


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


@contextmanager
def stages() -> Iterator[Callable[[str], None]]:
    """Yield a function that shows the current stage beside a spinner, on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda stage: None
        return
    from rich.console import Console

    with Console(stderr=True).status("Reading") as status:
        yield status.update


@contextmanager
def compile_notice() -> Iterator[None]:
    """Explain the wait, once, if Numba finds a kernel missing from its cache."""
    from numba.core import event

    class Notice(event.Listener):
        given = False

        def on_start(self, _: Any) -> None:
            if not self.given:
                self.given = True
                say("Compiling for this machine. That happens once; later runs start at once.")

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:run_pass", Notice()):
        yield
