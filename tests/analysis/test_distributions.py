"""The written-out distributions, against scipy's."""

import pytest
from scipy import stats

from bobsled.analysis.distributions import sign_test, t_critical, t_test


@pytest.mark.parametrize("df", [1, 2, 3, 4, 9, 29, 100, 499, 5_000, 499_999])
def test_students_t(df):
    assert t_critical(df) == pytest.approx(stats.t.ppf(0.975, df), rel=1e-8)
    for t in (0, 1e-160, 1e-4, 0.3, 1, 1.7, 1.75, -2, 3, 8, 30, 1e12):
        assert t_test(t, df) == pytest.approx(2 * stats.t.sf(abs(t), df), rel=1e-8, abs=1e-300)


@pytest.mark.parametrize("n", [1, 2, 7, 30, 501, 5_000])
def test_the_sign_test(n):
    for wins in {0, 1, n // 10, n // 3, n * 9 // 20, n // 2, n - 1, n}:
        assert sign_test(wins, n - wins) == pytest.approx(stats.binomtest(wins, n).pvalue, rel=1e-10, abs=1e-300)


def test_no_disagreement_is_no_evidence():
    assert sign_test(0, 0) == 1
