"""Every shell and Python example in the manual is run, against the real product with simulated agents."""

import pytest

from tests.docs.pages import MANUAL, ROOT, SHELL, Page
from tests.docs.reader import Reader
from tests.docs.scenes import set_the_scene

WITH_EXAMPLES = [page for page in MANUAL if page.blocks(*SHELL, "python")]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_a_reader_can_follow(page, world):
    with Reader(world, page) as reader:
        set_the_scene(reader)
        reader.follow()


@pytest.mark.parametrize(
    ("example", "complaint"),
    [
        ("```sh\ncd /\n[ $PWD != / ]\n```", "exited with 1"),
        ("```sh\nfalse && true\n```", "exited with 1"),
        ("```sh\nfalse | cat\n```", "exited with 1"),
        ("```python\nraise SystemExit(4)\n```", "exited with 4"),
        ("```console\n$ echo one two\ntwo\none\n```", "Not printed: one"),
    ],
)
def test_an_example_that_does_not_work_fails(world, example, complaint):
    with Reader(world, Page(ROOT / "planted.md", example)) as reader, pytest.raises(AssertionError, match=complaint):
        reader.follow()
