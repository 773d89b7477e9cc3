"""Editing a config keeps what its author wrote."""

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
