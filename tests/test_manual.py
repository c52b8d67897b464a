import re
from pathlib import Path

import pytest

from docs.reference import PAGES

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_reference_matches_the_code(path):
    assert path.read_text(encoding="utf-8") == PAGES[path](), "Run `make docs`."


def test_every_link_leads_somewhere():
    broken = [
        f"{page.name}: {target}#{anchor}"
        for page in (*MANUAL, ROOT / "CHANGELOG.md")
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]

    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(MANUAL[1:]) <= {target for target, _ in links(MANUAL[0])}


def test_every_source_file_that_the_architecture_page_names_exists():
    named = re.findall(r"`([a-z_]+/[a-z_/]*(?:\.py)?)`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    homes = [ROOT, *(ROOT / "desktop/longwatch" / each for each in ("", "runtime", "ui"))]
    assert len(named) > 40
    assert [name for name in named if not any((home / name).exists() for home in homes)] == []


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def links(page):
    found = re.findall(r"]\((?!\w+:)([\w./-]*)#?([\w-]*)\)", prose(page))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
