"""What the manual says agrees with the product, as far as that shows without running anything."""

import re
from typing import get_args

import click
import pytest

from bobsled.contracts.names import BlockReason
from bobsled.errors import InvalidInput
from scripts.generate_docs import pages
from tests.docs.files import LOADERS
from tests.docs.pages import MANUAL, ROOT, SHELL, Page, page_at
from tests.docs.usage import check_mention, check_whole, invocations

each_page = pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
KNOWN = (*SHELL, "python", *LOADERS, "csv", "text", "mermaid")
SOURCE = re.compile(r"(bobsled|benchmarks|dashboards|scripts|tests/\w+)/[\w/]*(\.py|/)|tests/\w+/?")


def dead_links(page):
    for link in page.links():
        file, _, anchor = link.partition("#")
        target = (page.path.parent / file).resolve() if file else page.path
        if not target.exists() or (anchor and anchor not in page_at(target).anchors()):
            yield link
    yield from (span for span in page.code_spans() if SOURCE.fullmatch(span) and not (ROOT / span).exists())


def bad_files(page):
    for block in page.blocks():
        if block.language not in KNOWN:
            yield f"{block.place}: nothing checks this block. Mark it as one of {', '.join(KNOWN)}."
        try:
            LOADERS.get(block.language, str)(block.text)
        except (InvalidInput, ValueError) as error:
            yield f"{block.place}: {error}"


def bad_commands(page):
    lines = [command.text for block in page.blocks(*SHELL) for command in block.commands()]
    checks = [(check_whole, words) for line in lines for words in invocations(line)]
    checks += [(check_mention, span) for span in page.code_spans() if span.startswith("bobsled ")]
    for check, command in checks:
        try:
            check(command)
        except click.UsageError as error:
            yield f"{command}: {error.format_message()}"


@each_page
@pytest.mark.parametrize("faults", [dead_links, bad_files, bad_commands])
def test_a_page_has_no(faults, page):
    assert list(faults(page)) == []


@pytest.mark.parametrize(
    ("faults", "text"),
    [
        (dead_links, "[a](nowhere.md)"),
        (dead_links, "[a](changes.md#no-such-heading)"),
        (dead_links, "It is in `bobsled/nowhere.py`."),
        (bad_files, "```yaml\nbudgets: {chnage_usd: 1}\n```"),
        (bad_files, "```yaml\nbands: {a: {metric: b, rule: fixed}}\n```"),
        (bad_files, "```markdown\n---\nrule: {no_secret: true}\n---\n```"),
        (bad_files, "```\nbobsled status\n```"),
        (bad_commands, "```sh\ntrue && A=b bobsled status --al1\n```"),
        (bad_commands, "```sh\nbobsled eval mine\n```"),
        (bad_commands, "```console\n$ bobsled show a b\n```"),
        (bad_commands, "Run `bobsled ledger mend`."),
        (bad_commands, "Run `bobsled approve --force`."),
    ],
)
def test_a_planted_fault_is_found(faults, text):
    assert len(list(faults(Page(ROOT / "docs/planted.md", text)))) == 1


def test_generated_pages_are_current():
    assert [path.name for path, text in pages().items() if path.read_text() != text] == [], "Run `make docs`."


def test_every_page_can_be_reached_from_the_readme():
    reached = [ROOT / "README.md"]
    for path in reached:
        linked = {(path.parent / link.partition("#")[0]).resolve() for link in page_at(path).links()}
        reached += [page.path for page in MANUAL if page.path in linked and page.path not in reached]
    assert [page.name for page in MANUAL if page.path not in reached] == []


def test_every_reason_for_a_block_is_explained():
    explained = page_at(ROOT / "docs/changes.md").code_spans()
    assert [reason for reason in get_args(BlockReason) if reason not in explained] == []
