import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.linalg import helmert
from statsmodels.stats.anova import AnovaRM

from diurna.evaluation.differences import analysis_of_variance, paired_differences


@pytest.fixture
def errors():
    """People differ far more than variants do, and only c is worse."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(12, 4, (25, 1)) + rng.normal([0, 0, 1], 0.5, (25, 3)), columns=list("abc"))


def test_anova_agrees_with_statsmodels(errors):
    long = errors.reset_index().melt("index")
    expected = AnovaRM(long, "value", "index", ["variable"]).fit().anova_table.iloc[0]
    found = analysis_of_variance(errors)
    assert [found["f"], found["df_error"]] == pytest.approx(expected[["F Value", "Den DF"]].tolist())
    contrasts = helmert(3)
    variances = np.linalg.eigvalsh(contrasts @ errors.cov().to_numpy() @ contrasts.T)
    epsilon = variances.sum() ** 2 / (2 * np.square(variances).sum())
    assert found["p"] == pytest.approx(stats.f.sf(expected["F Value"], 2 * epsilon, 48 * epsilon), rel=1e-6, abs=0)


def test_copies_of_a_variant_are_no_further_evidence(errors):
    copies = errors[["a", "b"]].assign(**dict.fromkeys("cdef", errors["a"]))
    paired = stats.ttest_rel(errors["a"], errors["b"]).pvalue
    assert analysis_of_variance(copies)["p"] == pytest.approx(paired)
    assert paired_differences(copies, seed=0)["p_tukey"].min() > paired


def test_only_the_planted_difference_is_found(errors):
    pairs = paired_differences(errors, seed=0)
    assert pairs["p_paired_t"].tolist() == pytest.approx(
        [stats.ttest_rel(*(errors[v] for v in p)).pvalue for p in ("ab", "ac", "bc")]
    )
    assert (pairs["p_tukey"] < 0.05).tolist() == (pairs["low"] > 0).tolist() == [False, True, True]


def test_with_two_variants_tukey_is_the_paired_t_test(errors):
    (pair,) = paired_differences(errors[["a", "b"]], seed=0).itertuples()
    assert pair.p_tukey == pytest.approx(pair.p_paired_t, rel=1e-4)


def test_identical_variants_do_not_differ(errors):
    (pair,) = paired_differences(errors[["a"]].assign(b=errors["a"]), seed=0).itertuples()
    assert (pair.difference, pair.low, pair.high) == (0, 0, 0)
    assert not pair.p_paired_t < 0.05
