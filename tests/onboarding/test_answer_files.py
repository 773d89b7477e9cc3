"""Answers given in a file."""

import pytest

from bobsled.errors import InvalidInput
from bobsled.onboarding.interview import answers_in


def test_a_leading_exclamation_mark_in_an_answer_is_not_dropped():
    with pytest.raises(InvalidInput, match="leading `!`"):
        answers_in("answers.yaml", b"checks: ! grep -r TODO .\n")
