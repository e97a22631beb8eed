from math import comb

import numpy as np
import pytest

from diurna.features.sai_pai import sai_pai
from diurna.features.tables import MOMENT, NO_TABLES, Tables, read_table, write_tables
from diurna.features.windows import beat_windows
from diurna.settings.beats import BeatSettings
from diurna.signals.beats import beats_from_intervals

K = np.arange(100)
RR_S = 0.8 + 0.04 * np.sin(2 * np.pi * K / 4.3) + 0.03 * np.sin(2 * np.pi * K / 12.1) + 0.01 * np.sin(K**2)


def laguerre(j, n):
    terms = ((-1) ** i * comb(n, i) * comb(j, i) * 0.2 ** (j - i) * 0.8**i for i in range(j + 1))
    return 0.2 ** ((n - j) / 2) * 0.8**0.5 * sum(terms)


def obvious(rr, gap):
    """Laguerre functions from their closed form, and the textbook filter and smoother."""
    z = (rr - rr.mean()) / rr.std()
    pasts = [z[gap if k >= gap else 0 : k][::-1] for k in range(len(z))]
    h = np.array([[1] + [sum(laguerre(j, n) * x for n, x in enumerate(past)) for j in range(9)] for past in pasts])
    x = np.linalg.solve(h.T @ h + np.diag([0] + [1] * 9), h.T @ z)
    noise, p, q = max(np.mean((z - h @ x) ** 2), 1e-3), 0.1 * np.eye(10), 1e-4 * np.eye(10)
    states, covariances = [], []
    for row, target in zip(h, z, strict=True):
        p = p + q
        gain = p @ row / (row @ p @ row + noise)
        x, p = x + gain * (target - row @ x), p - np.outer(gain, row @ p)
        states.append(x)
        covariances.append(p)
    for k in reversed(range(len(z) - 1)):
        states[k] = states[k] + covariances[k] @ np.linalg.inv(covariances[k] + q) @ (states[k + 1] - states[k])
    g = np.array(states)[:, 1:]
    s = 39.2343 + g[:, :2] @ [10.1963, -5.9242]
    p = 28.4875 + g[:, 2:] @ [-17.3627, 5.8798, 12.0628, 5.6408, -7.0664, -5.6779, -3.9474]
    return s / rr**2, p * 2 * rr


def test_the_test_vector():
    sai, pai = sai_pai(RR_S[None], np.zeros((1, 100), bool))[:, 0]
    assert sai[[0, 50, 99]] == pytest.approx([62.0739, 63.6277, 57.6340], abs=1e-4)
    assert pai[[0, 50, 99]] == pytest.approx([60.5884, 58.8870, 61.1578], abs=1e-4)


@pytest.mark.parametrize(("form", "means"), [("scaled", [61.8755, 59.9334]), ("unscaled", [39.4301, 37.4259])])
def test_both_forms_reach_the_table(form, means):
    settings = BeatSettings(sai_pai=form, correct=False)
    row = beat_windows(beats_from_intervals(RR_S, settings), np.array([0]), settings).iloc[0]
    assert [row["sai_mean"], row["pai_mean"]] == pytest.approx(means, abs=1e-4)
    assert row["sai_median"] == pytest.approx(np.median(row["sai_series"]))


def test_unequal_and_gappy_windows_equal_the_obvious_form():
    rr_s = 0.8 + 0.05 * np.random.default_rng(0).standard_normal((3, 60))
    sizes, gaps = np.array([60, 41, 15]), np.array([0, 20, 7])
    rr_s[np.arange(60) >= sizes[:, None]] = np.nan
    found = sai_pai(rr_s, np.arange(60) == gaps[:, None])
    for row, (size, gap) in enumerate(zip(sizes, gaps, strict=True)):
        np.testing.assert_allclose(found[:, row, :size], obvious(rr_s[row, :size], gap), rtol=1e-8)
        assert np.isnan(found[:, row, size:]).all()


def test_equal_intervals_have_no_indices():
    assert np.isnan(sai_pai(np.full((1, 50), 0.8), np.zeros((1, 50), bool))).all()


@pytest.mark.parametrize("lengths", [[3], [2, 0, 4], [3, 3]])
def test_each_windows_series_comes_back_from_the_cache(tmp_path, lengths):
    series = np.fromiter((np.arange(length, dtype=np.float32) for length in lengths), object)
    windows = {"date": np.zeros(len(lengths), MOMENT), "series": series}
    by_name = NO_TABLES.by_name | {"windows": windows}
    write_tables(Tables(by_name, [], {}), tmp_path / "tables")
    found = read_table(tmp_path / "tables", "windows")["series"]
    assert [one.tolist() for one in found] == [list(range(length)) for length in lengths]
