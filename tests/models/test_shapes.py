"""Lags, curves, thresholds and products in the default forecaster, on planted effects."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from benchmarks.accuracy.shapes import gains, planted
from diurna.models.graph import Graph
from diurna.models.panel_graph import GraphPanel
from diurna.models.personal import PersonalForecaster
from diurna.models.terms import add_up

PEOPLE, DAYS = 25, 80


def small(shape, offset_sd=0.0, seed=0):
    return planted(shape, seed, offset_sd, PEOPLE, DAYS)


@pytest.mark.parametrize(
    ("shape", "offset_sd"),
    [
        ("its square", 2),
        ("the value two days ago", 2),
        ("the product of two channels", 2),
        ("a slow drift", 2),
        ("a threshold", 0),
        ("a low mean over the week", 0),
        ("a product across days", 0),
        ("a personal sign three days ago", 2),
    ],
)
def test_most_of_the_ideal_gain_is_found(shape, offset_sd):
    found, ideal = gains(*small(shape, offset_sd))
    assert found > 0.6 * ideal > 0.1


def test_sensors_that_know_nothing_cost_nothing():
    assert np.mean([gains(*small(None, 2, seed))[0] for seed in range(3)]) > -0.03


@pytest.mark.parametrize(
    ("shape", "name", "words", "place"),
    [
        ("its square", "yesterday:c0 (curve)", "by its distance from", 60),
        ("a threshold", "yesterday:c0 (curve)", "by whether it is over", 63.5),
    ],
)
def test_a_curve_says_where_it_turns(shape, name, words, place):
    model = PersonalForecaster().fit(*small(shape)[:2])
    term = model.weight_terms()[name]
    assert (term.kind, term.column, term.days_ago) == ("shape", "c0", (1,))
    start, _, number = term.form.rpartition(" ")
    assert (start, float(number)) == (words, pytest.approx(place, abs=1.5))
    assert model.person_weights()[name].mean() == pytest.approx(8, abs=1.5)


def test_no_term_looks_further_back_than_asked():
    model = PersonalForecaster(days=3).fit(*small("the value a week ago")[:2])
    assert not [name for name in model.person_weights() if name.startswith("7 days ago")]


@pytest.fixture(scope="module")
def mixed():
    """A model with every kind of term on both scales, and its days, of which some have no recording or answer."""
    table, answers, effect = small("a square, a lag and a product")
    table[["c2", "c3"]] += np.random.default_rng(0).normal(0, 10, (PEOPLE, 2)).repeat(DAYS, axis=0)
    answers = answers + effect + small("a low mean over the week")[2]
    table.loc[np.isnan(answers), table.columns[2:]] = np.nan
    model = PersonalForecaster().fit(table, answers)
    assert {shape.relative for shape in model.effects_.shapes} == {True, False}
    return model, table, answers


def test_the_graph_forecasts_the_same(mixed):
    model, table, answers = mixed
    graph, columns = Graph(), [*model.sensor_columns, "answer"]
    date, values = graph.input("date", [1]), graph.input("values", ["days", len(columns)])
    panel = GraphPanel("p00", date, columns, values, None)
    graph.output("forecasts", add_up(model.terms(panel, panel.columns(["answer"])[:, 0])), [DAYS])
    last = (table["date"].max() - pd.Timestamp(0)).days
    given = {"date": [last], "values": table.assign(answer=answers)[columns][: DAYS - 1]}
    session = onnxruntime.InferenceSession(graph.to_onnx().SerializeToString())
    (exported,) = session.run(None, {name: np.asarray(one, np.float32) for name, one in given.items()})
    np.testing.assert_allclose(exported, model.predict(table, answers)[:DAYS], atol=0.02)


def test_saving_empty_rows_and_later_days_change_nothing(mixed, tmp_path):
    model, table, answers = mixed
    model.save(tmp_path)
    rows = ~np.isnan(answers) & (table["date"] <= "2024-02-20").to_numpy()
    known = table[rows].copy()
    known.loc[known["date"] == "2024-02-20", known.columns[2:]] = 0
    forecasts = PersonalForecaster.load(tmp_path).predict(known, answers[rows])
    np.testing.assert_allclose(forecasts, model.predict(table, answers)[rows])


def test_a_device_that_reads_high_does_not_move_a_new_person():
    table, answers, _ = small("a slow drift", offset_sd=4)
    model, own = PersonalForecaster().fit(table, answers), table[:DAYS].assign(person="new")
    np.testing.assert_allclose(model.predict(own.assign(c5=own["c5"] + 10)), model.predict(own), atol=1.5)
