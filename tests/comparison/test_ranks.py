"""Published worked examples, and small cases on which similar tools have failed."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from cdlearn.comparison import ranks
from cdlearn.comparison.scores import paired_interval


def close(value):
    return pytest.approx(value, rel=2e-5, abs=1e-12)


def columns(**texts):
    return pd.DataFrame({name: map(float, text.split()) for name, text in texts.items()})


def differing(result):
    return {(pair.first, pair.second) for pair in result.pairs.itertuples() if pair.differs}


def demsar(voting="0.9751"):
    """Demšar (2006), Table 6. It prints a tie for `voting`, but ranks it as broken."""
    return columns(
        plain=".763 .599 .954 .628 .882 .936 .661 .583 .775 1 .940 .619 .972 .957",
        m=".768 .591 .971 .661 .888 .931 .668 .583 .838 1 .962 .666 .981 .978",
        cf=f".771 .590 .968 .654 .886 .916 .609 .563 .866 1 .965 .614 {voting} .946",
        both=".798 .569 .967 .657 .898 .931 .685 .625 .875 1 .962 .669 .975 .970",
    )


@pytest.mark.parametrize(
    ("voting", "sums", "chi", "f", "corrected"),
    [
        ("0.9751", [44, 28, 40.5, 27.5], 9.278571, 3.686313, 10.228346),
        ("0.975", [44, 28, 41, 27], 9.857143, 3.986667, 10.952381),
    ],
)
def test_demsar_friedman(voting, sums, chi, f, corrected):
    places = ranks.rank(demsar(voting), higher_is_better=True)
    test = ranks.friedman(places.mean(), 14)
    assert list(places.sum()) == sums
    assert (test.chi_square, test.f_statistic, test.f_critical, test.f_df) == (
        close(chi),
        close(f),
        close(2.845068),
        (3, 39),
    )
    assert ranks.friedman(places.mean(), 14, tie_factor=ranks.tie_factor(places)).chi_square == close(corrected)


@pytest.mark.parametrize(
    ("test", "alpha", "width", "others"),
    [
        ("nemenyi", 0.05, 1.253559, []),
        ("nemenyi", 0.10, 1.118060, ["m", "both"]),
        ("bonferroni_dunn", 0.05, 1.168143, ["both"]),
        ("bonferroni_dunn", 0.10, 1.038380, ["m", "both"]),
    ],
)
def test_demsar_post_hoc(test, alpha, width, others):
    result = ranks.post_hoc(test, demsar(), True, alpha, "plain")
    assert result.critical_difference == close(width)
    assert differing(result) == {("plain", other) for other in others}


def test_demsar_holm_and_wilcoxon():
    unadjusted = np.array([0.019172, 0.608408, 0.015720])
    adjusted = ranks.post_hoc("bonferroni_dunn", demsar(), True, 0.05, "plain").pairs["adjusted_p"]
    assert list(adjusted) == pytest.approx(np.minimum(3 * unadjusted, 1), abs=1e-5)
    assert list(ranks.holm(unadjusted)) == close([0.04716, 0.608408, 0.04716])
    assert ranks.wilcoxon(demsar()["m"].to_numpy(), demsar()["plain"].to_numpy())[:2] == (93, 12)


@pytest.mark.parametrize(
    ("test", "alpha", "table"),
    [
        ("nemenyi", 0.05, [1.960, 2.343, 2.569, 2.728, 2.850, 2.949, 3.031, 3.102, 3.164]),
        ("nemenyi", 0.10, [1.645, 2.052, 2.291, 2.459, 2.589, 2.693, 2.780, 2.855, 2.920]),
        (
            "bonferroni_dunn",
            0.05,
            [1.960, 2.241, 2.394, 2.498, 2.576, 2.638, 2.690, 2.734, 2.773],
        ),  # not 2.724
        ("bonferroni_dunn", 0.10, [1.645, 1.960, 2.128, 2.241, 2.326, 2.394, 2.450, 2.498, 2.539]),
    ],
)
def test_demsar_quantiles(test, alpha, table):
    assert [ranks.quantile(test, k, alpha) for k in range(2, 11)] == pytest.approx(table, abs=1e-3)


def test_garcia_and_herrera():
    averages = pd.Series({"C4.5": 63, "1-NN": 97.5, "Bayes": 66, "Kernel": 130, "CN2": 93.5}) / 30
    test, result = ranks.friedman(averages, 30), ranks.rank_test("nemenyi", averages, 30, 0.05, None)
    assert (test.chi_square, test.chi_square_p) == close((39.646667, 5.121368e-08))
    assert (test.f_statistic, test.f_p) == close((14.308720, 1.593160e-09))
    assert result.critical_difference == close(1.113609)
    assert differing(result) == {("C4.5", "1-NN"), ("C4.5", "Kernel"), ("Bayes", "Kernel"), ("Kernel", "CN2")}
    assert result.bars() == [["C4.5", "Bayes", "CN2"], ["Bayes", "CN2", "1-NN"], ["1-NN", "Kernel"]]


def test_hollander_and_wolfe():
    times = columns(
        outer="5.4 5.85 5.2 5.55 5.9 5.45 5.4 5.45 5.25 5.85 5.25 5.65 5.6 5.05 5.5 5.45 5.55 5.45 5.5 5.65 5.7 6.3",
        narrow="5.5 5.7 5.6 5.5 5.85 5.55 5.4 5.5 5.15 5.8 5.2 5.55 5.35 5 5.5 5.55 5.55 5.5 5.45 5.6 5.65 6.3",
        wide="5.55 5.75 5.5 5.4 5.7 5.6 5.35 5.35 5 5.7 5.1 5.45 5.45 4.95 5.4 5.5 5.35 5.55 5.25 5.4 5.55 6.25",
    )
    places = ranks.rank(times, higher_is_better=False)
    corrected = ranks.friedman(places.mean(), 22, tie_factor=ranks.tie_factor(places))
    assert list(places.sum()) == [53, 47, 32]
    assert (corrected.chi_square, corrected.f_statistic) == close((11.142857, 7.121739))
    assert ranks.friedman(places.mean(), 22).chi_square == close(10.636364)


def test_the_papers_size():
    assert ranks.critical_difference("bonferroni_dunn", 7, 12) == pytest.approx(2.3267, abs=5e-5)
    test = ranks.friedman(np.array([1.67, 5.17, 4.67, 3.42, 3.92, 4.25, 4.92]), 12)
    assert (test.chi_square, test.f_statistic, test.f_critical) == pytest.approx((22.2645, 4.9242, 2.2395), abs=5e-5)


def test_perfect_agreement():
    means = pd.DataFrame([[1, 2, 3]] * 20, columns=list("ABC"))
    test, result = ranks.friedman(np.array([1, 2, 3]), 20), ranks.post_hoc("nemenyi", means, False, 0.05, None)
    assert (test.chi_square, test.f_statistic, test.f_p) == (40, np.inf, 0)
    assert (result.critical_difference, result.bars()) == (pytest.approx(0.7411, abs=1e-4), [])


@pytest.mark.parametrize("test", ["nemenyi", "wilcoxon_holm"])
def test_all_equal(test):
    means = pd.DataFrame([[0.3, 0.1 + 0.2, 0.3]] * 6, columns=list("ABC"))
    friedman = ranks.friedman(ranks.rank(means, False).mean(), 6)
    assert (friedman.chi_square, friedman.chi_square_p, friedman.f_p) == (0, 1, 1)
    assert ranks.post_hoc(test, means, False, 0.05, None).bars() == [["A", "B", "C"]]


def test_a_control_claims_nothing_about_other_pairs():
    means = pd.DataFrame([[1, 2, 3]] * 7 + [[1, 3, 2]], columns=list("ABC"))
    dunn, nemenyi = (ranks.post_hoc(test, means, False, 0.05, "A") for test in ("bonferroni_dunn", "nemenyi"))
    assert list(dunn.average_ranks) == [1, 2.125, 2.875]
    assert (dunn.critical_difference, nemenyi.critical_difference) == pytest.approx((1.1207, 1.1719), abs=1e-4)
    assert (differing(dunn), differing(nemenyi)) == ({("A", "B"), ("A", "C")}, {("A", "C")})
    assert set(dunn.pairs["first"]) == {"A"}
    assert dunn.bars() == []


@given(arrays(float, (7, 4), elements=st.integers(0, 5), fill=st.nothing()))
@pytest.mark.slow
def test_agrees_with_scipy(values):
    places = ranks.rank(pd.DataFrame(values), higher_is_better=False)
    assert (places + ranks.rank(pd.DataFrame(values), higher_is_better=True) == 5).all(axis=None)
    if ranks.tie_factor(places) > 0:
        ours = ranks.friedman(places.mean(), 7, tie_factor=ranks.tie_factor(places)).chi_square
        assert ours == pytest.approx(stats.friedmanchisquare(*values.T).statistic, abs=1e-9)
    if (values[:, 0] != values[:, 1]).any():
        theirs = stats.wilcoxon(values[:, 0], values[:, 1], zero_method="zsplit", method=stats.PermutationMethod())
        assert ranks.wilcoxon(values[:, 0], values[:, 1])[2] == pytest.approx(theirs.pvalue)


def test_the_paired_interval_is_the_t_interval_widened_for_overlap():
    differences = np.random.default_rng(0).normal(1, 1, 10)
    plain = stats.ttest_1samp(differences, 0).confidence_interval()
    assert paired_interval(differences, 0)[1:] == pytest.approx(plain)
    _, low, high = paired_interval(differences, 0.2)
    assert high - low == pytest.approx((plain.high - plain.low) * np.sqrt(1 + 10 / 4))
