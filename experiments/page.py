"""Findings, written out as docs/experiments.md."""

from pathlib import Path

from experiments.finding import Finding

PAGE = Path(__file__).parent.parent / "docs" / "experiments.md"
_MARK = "<!-- `make experiments` writes everything below this line. -->"
_HEADER = "| Measure | Ours | Reference | Must show | Met |\n|---|---|---|---|---|"


def section(finding: Finding) -> str:
    rows = [
        f"| {m.what} | {m.ours} | {m.reference} | {m.must_show} "
        f"| {('yes' if m.must_show else '') if m.holds else '**no**'} |"
        for m in finding.measures
    ]
    table = "\n".join([_HEADER, *rows])
    return "\n\n".join([f"## {finding.title}", finding.setting, table, finding.why])


def write_page(findings: dict[str, Finding]) -> None:
    """Replace the page's sections and pictures."""
    parts = [PAGE.read_text().partition(_MARK)[0] + _MARK]
    for name, finding in findings.items():
        parts.append(f"{section(finding)} ([script](../experiments/{name}.py))")
        if finding.picture:
            finding.picture.savefig(PAGE.parent / "images" / f"{name}.png", dpi=90)
            parts.append(f"![{finding.title}](images/{name}.png)")
    PAGE.write_text("\n\n".join(parts) + "\n")
