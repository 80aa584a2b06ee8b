"""Every relative link in the Markdown files leads to a file, and to a heading if it names one."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [*ROOT.glob("*.md"), *(page for folder in ("bench", "docs", "examples", "tests")
                               for page in (ROOT / folder).rglob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)}


def links():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^():#\s]*)(?:#([^()\s]+))?\)", prose(page)):
            yield page, (page.parent / path).resolve() if path else page, anchor


def test_every_link_resolves():
    assert [f"{page.relative_to(ROOT)}: {target}#{anchor}" for page, target, anchor in links()
            if not target.exists() or (anchor and anchor not in anchors(target))] == []


def test_the_readme_links_to_every_page_of_the_manual():
    linked = {target for page, target, _ in links() if page == ROOT / "README.md"}
    assert set((ROOT / "docs").rglob("*.md")) - linked == set()
