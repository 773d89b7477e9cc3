"""The manual matches the product."""

import re
from pathlib import Path
from typing import get_args

import pytest

from bobsled.contracts.names import BlockReason
from bobsled.project.config_file import ConfigFile
from scripts.generate_docs import DOCS, pages

ROOT = DOCS.parent
MANUAL = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]


def test_generated_pages_are_current():
    assert all(path.read_text() == text for path, text in pages().items()), "Run `make docs`."


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_links_lead_somewhere_and_config_examples_load(page: Path):
    text = page.read_text()
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
    for example in re.findall(r"^```yaml\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        config = ConfigFile(example.encode())
        config.load(dict.fromkeys(config.variable_names(), "value"))


def test_every_reason_for_a_block_is_explained():
    text = (DOCS / "changes.md").read_text()
    assert [reason for reason in get_args(BlockReason) if f"`{reason}`" not in text] == []
