import html
import json
import os
import re
import shutil
import subprocess

import polars as pl
import pytest

from siftlearn import analyze
from siftlearn.report.charts import Axis
from siftlearn.report.wording import figure
from tests.tables import asking

HOSTILE = '</title></svg><img src=x onerror="alert(1)">[red]{{7*7}}\x1b[2J\u202e' + "w" * 70
BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
# The report allows no script, so a page around it does the measuring.
PROBE = """<iframe style="width:{width}px;height:800px;border:0" srcdoc="{page}"></iframe><script>
onload = () => {{
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  document.body.textContent = JSON.stringify({{
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    foreign: all("img, script, link, [onerror]").length,
    loaded: frames[0].performance.getEntriesByType("resource").length,
    sections: all("section").map(section => section.id),
    lines: all("#effects polyline").map(line => line.getBoundingClientRect().width),
    heading: page.querySelector("h1").textContent,
  }});
}};
</script>"""


@pytest.fixture(scope="module")
def result():
    table = asking("grade").with_columns(pl.col("city", "grade") + HOSTILE, twin=pl.col("age") * 2)
    table = table.rename(lambda name: name + HOSTILE)
    return analyze(table, "grade" + HOSTILE, categorical=["city" + HOSTILE], model="stumps")


@pytest.mark.skipif(BROWSER is None, reason="Chromium is not on PATH")
@pytest.mark.parametrize("width", [1200, 360])
def test_the_report_in_a_browser(result, width, tmp_path):
    probe = tmp_path / "probe.html"
    probe.write_text(
        '<meta charset="utf-8">' + PROBE.format(width=width, page=html.escape(result.to_html())),
        encoding="utf-8",
    )
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    options = ["--headless", "--disable-gpu", *offline, f"--user-data-dir={tmp_path}", "--dump-dom"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.append("--no-sandbox")  # Chromium will not start as root without it.
    shown = subprocess.run([BROWSER, *options, probe.as_uri()], capture_output=True, timeout=120)
    found = json.loads(html.unescape(re.search("<body>(.*)</body>", shown.stdout.decode())[1]))
    assert (found["overflow"], found["foreign"], found["loaded"]) == (0, 0, 0)
    assert found["sections"] == ["answer", "features", "effects", "comparison", "scores", "reading"]
    assert min(found["lines"]) > 150
    assert '<img src=x onerror="alert(1)">[red]{{7*7}}' in found["heading"]


def test_names_stay_text(result):
    page, text = result.to_html(), repr(result)
    assert "<img" not in page
    assert "1 duplicate" in page
    assert "[red]{{7*7}}" in text
    assert not {"\x1b", "\u202e"} & {*page, *text}


@pytest.mark.parametrize("ends", [(0, 1), (-3e-9, 5e-9), (1e9, 1e9 + 7), (2, 2), (0, 0)])
def test_ticks_are_few_distinct_and_on_the_axis(ends):
    places = [place for place, _ in Axis.over(list(ends), 0, 100, str).ticks()]
    assert 2 <= len(set(places)) == len(places) <= 5
    assert 0 <= min(places) < max(places) <= 100


def test_figures_keep_three_digits():
    values = [0, 0.012345, 1.5, 123456.7, -42.42, 3e-7]
    assert [figure(v) for v in values] == ["0", "0.0123", "1.50", "123,457", "-42.4", "3e-07"]
