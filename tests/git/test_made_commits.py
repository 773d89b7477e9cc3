"""What a mirror remembers of its own commits is what git says of them."""

import subprocess
from itertools import product

from bobsled.git.mirror import Mirror


def test_a_mirror_answers_as_one_that_made_none_of_the_commits(tmp_path):
    for command in ("init -q source", "-C source commit -q --allow-empty -m Start"):
        subprocess.run(["git", *command.split()], cwd=tmp_path, check=True)
    start = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=tmp_path / "source", text=True).strip()
    maker, stranger = (Mirror(tmp_path / "mirror.git", tmp_path / "source") for _ in range(2))
    left, right = (maker.commit("refs/a", "Edit", [maker.fetch(start)], files={"a": text}).id for text in (b"1", b"2"))
    joined = maker.commit("refs/a", "Join", [left, right], files={"a": b"3"}).id

    for first, second in product((start, left, right, joined), repeat=2):
        assert maker.merge_base(first, second) == stranger.git("merge-base", first, second).decode().strip()
        assert maker.merge(first, second) == stranger.merge(first, second)
