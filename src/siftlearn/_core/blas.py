"""Holding BLAS to one thread, for small products and for work that has threads of its own."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache

from threadpoolctl import ThreadpoolController

_SIDE_FOR_THREADS = 700


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _SharedLimit:
    """The limit is process-wide, so only the last of several callers may lift it."""

    def __init__(self) -> None:
        self._restore = ExitStack()
        self.reset()

    def reset(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._restore.close()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._restore.enter_context(_blas().limit(limits=1))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._restore.close()


_limit = _SharedLimit()
one_blas_thread = _limit.held
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit.reset)


def blas_threads_for(side: int) -> AbstractContextManager[None]:
    """Hold BLAS to one thread for a small eigenproblem.

    Waking its threads would cost more than they save, and they would spin through the next work.
    """
    return one_blas_thread() if side < _SIDE_FOR_THREADS else nullcontext()
