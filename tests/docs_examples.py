"""The pages of the manual, and the examples in them."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def python_examples(page):
    """Return a page's examples as one program, since later ones build on earlier ones."""
    return "\n".join(blocks(page, "python"))
