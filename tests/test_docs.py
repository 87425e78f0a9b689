"""The manual's examples run, and its links and names lead somewhere."""

import re
import shlex
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import siftlearn
from tests.docs_examples import PAGES, ROOT, blocks, python_examples


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("page", [*filter(python_examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(compile(python_examples(page), page.name, "exec"), names)
    assert len(names) > 1


@pytest.mark.parametrize("name", ["README.md", "docs/command-line.md"])
def test_commands_run(name, tmp_path):
    rng = np.random.default_rng(0)
    alcohol, sugar, error = rng.normal(size=(3, 150))
    quality = 4 + np.digitize(alcohol + error / 2, [-1, 0, 1])
    wines = pl.DataFrame({"alcohol": alcohol, "sugar": sugar, "quality": quality})
    for file in "winequality-white.csv", "wine.csv", "new.csv":
        wines.with_row_index("bottle").write_csv(tmp_path / file)
    commands = re.findall(r"^siftlearn .*", "".join(blocks(ROOT / name, "sh")), re.M)
    for command in commands:
        subprocess.run([sys.executable, "-m", *shlex.split(command)], cwd=tmp_path, check=True)
    assert pl.read_csv(tmp_path / "predictions.csv").height == 150


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_page_lists_every_public_name():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in siftlearn.__all__ if f"`{name}" not in text] == []
