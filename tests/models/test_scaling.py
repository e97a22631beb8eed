import numpy as np

from diurna.models.graph import Graph
from diurna.models.scaling import Scaler
from tests.phone import runner

TRAINING = np.array([[1, 0.1, np.nan], [3, 0.1, np.nan], [np.nan, 0.1, np.nan]])
NEW = np.array([[4, 7, 7], [np.nan, 0.1, np.nan], [-50, 0, 0]])
EXPECTED = [[2, 0, 0], [0, 0, 0], [-3, 0, 0]]


def test_missing_values_constant_columns_and_outliers():
    np.testing.assert_allclose(Scaler.fit(TRAINING, limit_sd=3).transform(NEW), EXPECTED)


def test_the_same_code_writes_the_graph():
    graph = Graph()
    graph.output("scores", Scaler.fit(TRAINING, limit_sd=3).transform(graph.input("values", ["rows", 3])), [3, 3])
    np.testing.assert_allclose(runner(graph)(values=NEW)["scores"], EXPECTED)


def test_a_series_is_scaled_over_all_its_values_and_comes_back():
    series = np.array([[[1, np.nan], [5, np.nan]], [[7, 7], [7, 7]], np.full((2, 2), np.nan)], np.float32)
    scaler = Scaler.fit_series(series)
    scores = scaler.standardise(np.array([[7, 7, 0], [np.nan, 7, 0]], np.float32))
    assert scores.dtype == np.float32
    np.testing.assert_array_equal(scores, [[2, 0, 0], [np.nan, 0, 0]])
    np.testing.assert_array_equal(scaler.restore(scores[0]), [7, 7, 0])
