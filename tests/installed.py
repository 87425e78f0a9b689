"""`python -m tests.installed`: try the package as a new user gets it.

Builds the wheel, installs it in an empty environment outside the checkout, and runs the demo
there. With `--git` it installs from the checkout's git URL instead, and with `--docs` it also runs
every example in the docs.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.docs_examples import PAGES, ROOT, python_examples


def check(folder, from_git, with_docs):
    def run(*command):
        own = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        subprocess.run(command, cwd=folder, env=own, check=True, stdout=subprocess.DEVNULL)

    source = f"git+{ROOT.as_uri()}"
    if not from_git:
        run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT)
        source = next(folder.glob("*.whl")).as_uri()
    venv.create(folder / "env", with_pip=True)
    python, siftlearn = folder / "env/bin/python", folder / "env/bin/siftlearn"
    run(python, "-m", "pip", "install", "--no-compile", f"siftlearn @ {source}")
    assert list(folder.glob("env/lib/*/site-packages/siftlearn/py.typed"))
    run(siftlearn, "demo")
    (table,) = (folder / "siftlearn-demo").glob("*.csv")
    run(siftlearn, "predict", "siftlearn-demo", table, "--explain", "2")
    run(siftlearn, "select", table, "--target", "progression", "--out", "reduced.parquet")
    run(siftlearn, "embed", "reduced.parquet", "--color", "progression")
    assert "<svg" in (folder / "siftlearn-demo/report.html").read_text(encoding="utf-8")
    assert len((folder / "predictions.csv").read_text().splitlines()) == 443
    if with_docs:
        run(python, "-m", "pip", "install", f"siftlearn[tsne] @ {source}", "pandas")
        for page in PAGES:
            run(python, "-c", python_examples(page))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        check(Path(scratch), "--git" in sys.argv, "--docs" in sys.argv)
    print("The installed package works.")
