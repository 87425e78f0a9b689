"""A progress bar on standard error, shown only on request."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(description: str, total: int, show: bool) -> Iterator[Callable[[], None]]:
    """Yield a function that advances the bar by one step."""
    if not show:
        yield lambda: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda: bar.advance(task)
        bar.update(task, completed=total)
