"""The `siftlearn` command: arguments in, exit code out."""

from collections.abc import Sequence

from siftlearn.cli.commands import app
from siftlearn.cli.supervisor import supervise


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return 0 if it succeeds or 2 on bad input. Ctrl-C exits with 130."""
    return supervise(app, arguments)
