"""Editing a config keeps what its author wrote."""

import json
from itertools import permutations

import pytest

from bobsled.errors import Refusal
from bobsled.project.config_edit import edited
from bobsled.project.config_file import ConfigFile

TEXT = """\
# Ours.
setup:
  - [npm, ci]
routes:
  default: &cheap {runner: claude, model: "${MODEL}"}  # cheap
  verify: *cheap
  build:
    runner: codex
    model: 4.10
    fallbacks: [{runner: claude, model: opus}]
# Agreed in spring.
budgets: {change_usd: 5}
"""


def test_only_the_edited_value_changes():
    changed = edited(TEXT.encode(), {"budgets": {"change_usd": 7}, "routes": {"build": {"model": "4.10"}}})
    assert changed.decode() == TEXT.replace("change_usd: 5", "change_usd: 7")


def test_line_endings_and_the_comment_after_a_removed_key_are_kept():
    changed = edited(TEXT.replace("\n", "\r\n").encode(), {"routes": {"build": {"fallbacks": None}}}).decode()
    assert changed == TEXT.replace("    fallbacks: [{runner: claude, model: opus}]\n", "").replace("\n", "\r\n")


def test_an_alias_does_not_change_with_its_anchor():
    routes = (
        ConfigFile(edited(TEXT.encode(), {"routes": {"default": {"model": "opus"}}})).load({"MODEL": "haiku"}).routes
    )
    assert (routes["default"].model, routes["verify"].model) == ("opus", "haiku")


def test_a_file_of_only_comments_keeps_them():
    assert edited(b"# Soon.\n", {"budgets": {"day_usd": 9}}) == b"# Soon.\nbudgets:\n  day_usd: 9\n"


LISTED = """\
routes:
  build:
    runner: codex
    model: gpt-5
    fallbacks:  # in this order
      # The careful one.
      - {runner: claude, model: opus}  # dear
      - runner: copilot  # on the team's plan
        model: gpt-5

# Agreed in spring.
budgets:
  change_usd: 5  # for now
"""
OPUS, COPILOT = {"runner": "claude", "model": "opus"}, {"runner": "copilot", "model": "gpt-5"}
HAIKU = {"runner": "claude", "model": "haiku"}
OPUS_LINE = "      - {runner: claude, model: opus}  # dear\n"
COPILOT_LINES = "      - runner: copilot  # on the team's plan\n        model: gpt-5\n"


def with_fallbacks(text, pairs):
    return edited(text.encode(), {"routes": {"build": {"fallbacks": pairs}}}).decode()


@pytest.mark.parametrize(
    ("pairs", "old", "new"),
    [
        ([OPUS, COPILOT, HAIKU], COPILOT_LINES, COPILOT_LINES + "      - {runner: claude, model: haiku}\n"),
        ([HAIKU, OPUS, COPILOT], "      # The careful", "      - {runner: claude, model: haiku}\n      # The careful"),
        ([HAIKU, COPILOT], "opus", "haiku"),
        ([OPUS], COPILOT_LINES, ""),
        ([COPILOT], OPUS_LINE, ""),
        (
            [COPILOT, OPUS],
            f"      # The careful one.\n{OPUS_LINE}{COPILOT_LINES}",
            f"{COPILOT_LINES}      # The careful one.\n{OPUS_LINE}",
        ),
        (None, LISTED[LISTED.index("    fallbacks") : LISTED.index("\n# Agreed")], ""),
    ],
)
def test_a_list_is_edited_in_place(pairs, old, new):
    assert with_fallbacks(LISTED, pairs) == LISTED.replace(old, new)


@pytest.mark.parametrize(
    "written",
    [
        "",
        "[]",
        "[{runner: claude, model: opus}, {runner: copilot, model: gpt-5}]",
        "[\n      {runner: claude, model: opus},\n      {runner: copilot, model: gpt-5},\n    ]",
        "[\n      {runner: claude, model: opus},\n      {runner: copilot, model: gpt-5}\n    ]",
        "\n    - runner: claude\n      model: opus\n    - {runner: copilot, model: gpt-5}",
        "&spare\n      - {runner: claude, model: opus}\n      - {runner: copilot, model: gpt-5}",
    ],
)
def test_any_list_can_become_any_other(written):
    text = f"routes:\n  build:\n    runner: codex\n    fallbacks: {written}\n    # Kept.\n    model: gpt-5\n"
    for pairs in (list(some) for size in range(4) for some in permutations((OPUS, COPILOT, HAIKU), size)):
        changed = with_fallbacks(text, pairs)
        assert (ConfigFile(changed.encode()).as_written("routes")["build"].get("fallbacks") or []) == pairs
        assert changed.endswith("\n    # Kept.\n    model: gpt-5\n")


def test_an_anchor_keeps_its_name():
    changed = edited(TEXT.encode(), {"routes": {"default": {"runner": "codex"}}}).decode()
    copied = TEXT.replace("*cheap", '{runner: claude, model: "${MODEL}"}')
    assert changed == copied.replace("&cheap {runner: claude", "&cheap {runner: codex")


def test_an_anchor_does_not_change_with_its_alias():
    changed = edited(TEXT.encode(), {"routes": {"verify": {"model": "opus"}}}).decode()
    assert changed == TEXT.replace("*cheap", '{runner: claude, model: "opus"}')


def test_what_a_merge_brings_in_can_be_overridden_and_removed():
    text = "routes:\n  default: &d {runner: a, model: b, fallbacks: [{runner: c, model: d}]}\n  build:\n    <<: *d\n"
    changed = edited(text.encode(), {"routes": {"build": {"model": "e", "fallbacks": None}}})
    assert changed.decode() == text + "    model: e\n    fallbacks: null\n"


def test_json_keeps_its_layout_and_stays_json():
    config = {"routes": {"build": {"runner": "codex", "fallbacks": [OPUS]}}, "budgets": {"change_usd": 5}}
    settings = {"routes": {"build": {"runner": "claude", "fallbacks": None}}, "budgets": {"day_usd": 9}}
    wanted = {"routes": {"build": {"runner": "claude"}}, "budgets": {"change_usd": 5, "day_usd": 9}}
    assert edited(json.dumps(config, indent=2).encode(), settings).decode() == json.dumps(wanted, indent=2)


@pytest.mark.parametrize("text", ["", "---\n", "{}", "budgets:  # soon\n", "budgets:\n  change_usd: 5\nsetup: [a]"])
def test_a_key_can_be_added_where_nothing_is_left(text):
    changed = edited(text.encode(), {"budgets": {"change_usd": None, "day_usd": 9}})
    assert ConfigFile(changed).as_written("budgets") == {"day_usd": "9"}


def test_an_edit_that_would_lose_a_comment_is_refused():
    listed = "[\n  {runner: claude, model: opus},\n  {runner: copilot, model: gpt-5}  # cheap\n]"
    with pytest.raises(Refusal, match=r"would lose the comment `# cheap`\. Make this edit by hand"):
        with_fallbacks(f"routes: {{build: {{fallbacks: {listed}}}}}\n", [COPILOT, OPUS])
