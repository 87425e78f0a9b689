"""`python -m siftlearn` is the `siftlearn` command."""

from siftlearn.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
