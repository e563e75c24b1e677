import re
from pathlib import Path

import pytest

from prockeep.client import keywords
from prockeep.keeper.protocol import MAX_QUEUED_INPUT
from prockeep.model import limits
from scripts import keyword_types
from scripts.reference import PAGES, REFERENCE
from tests.support.commands import ROOT

DOCS = ROOT / "docs"


@pytest.mark.parametrize("page", PAGES)
def test_the_reference_is_current(page):
    assert (REFERENCE / page).read_text() == PAGES[page](), "run scripts/generate"


def test_the_keyword_types_are_current():
    assert Path(keywords.__file__).read_text() == keyword_types.source(), "run scripts/generate"


def anchors_in(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    for page in (*ROOT.glob("*.md"), *DOCS.rglob("*.md")):
        for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors_in(target), f"{page.name}: {path}#{anchor}"


def test_every_limit_is_stated():
    text = (DOCS / "promises.md").read_text()
    for limit in (MAX_QUEUED_INPUT, *(value for name, value in vars(limits).items() if name.startswith("MAX_"))):
        assert f"{limit:,}" in text or f"{limit >> 20} Mi" in text, limit
