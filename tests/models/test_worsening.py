import numpy as np
import pytest
from scipy.signal import lfilter

from benchmarks.accuracy import alerts as benchmark
from diurna.models.worsening import WorseningDetector

SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "skewed": lambda rng, size: rng.gamma(4, 0.5, size) - 2,
}


def steady_answers(shape, carry_over, people, days, rng):
    """With a level and a spread for each person."""
    noise = SHAPES.get(shape, SHAPES["normal"])(rng, (people, days + 20))
    noise = lfilter([np.sqrt(1 - carry_over**2)], [1, -carry_over], noise)[:, 20:]
    answers = rng.normal(0, 0.6, (people, 1)) + rng.lognormal(0, 0.25, (people, 1)) * noise
    return list(np.clip(np.round(2.7 + answers), 1, 5) if shape == "1 to 5" else 40 + 10 * answers)


def fitted_on_both_kinds(shape, rng):
    return WorseningDetector.fit(steady_answers(shape, 0, 200, 90, rng) + steady_answers(shape, 0.7, 200, 90, rng))


@pytest.mark.parametrize(
    ("shape", "bad", "asked"),
    [("normal", "high", 2), ("normal", "low", 0.5), ("skewed", "high", 2), ("skewed", "low", 2), ("1 to 5", "high", 2)],
)
def test_false_alarms_come_at_the_rate_asked_for_whatever_the_persons_carry_over(shape, bad, asked):
    rng, people = np.random.default_rng(0), int(4000 / asked)
    detector = fitted_on_both_kinds(shape, rng)
    for carry_over in (0, 0.7):
        alarms = detector.detect(steady_answers(shape, carry_over, people, 180, rng), bad, asked)
        assert len(alarms) / (people * 180 / 365) == pytest.approx(asked, rel=0.3)


@pytest.mark.parametrize("shape", ["very skewed", "1 to 5, mostly 1", "weekends", "yes on 4%"])
def test_false_alarms_keep_their_rate_for_awkward_answers(shape, monkeypatch):
    monkeypatch.setattr(benchmark, "PEOPLE", 700)
    for figures in benchmark.simulated(shape, 2).values():
        assert figures["false_alarms_per_year"] == pytest.approx(2, rel=0.3)


@pytest.mark.parametrize("spread", [0.3, 1])
def test_the_probabilities_of_overlapping_windows_keep_the_rate(spread):
    assert benchmark.probabilities(2, spread, 0.7) == pytest.approx(2, rel=0.3)


def test_a_change_is_found_through_a_weekly_cycle_that_is_three_times_its_size():
    days = np.arange(88)
    answers = np.random.default_rng(0).normal(size=(200, 88)) - 6 * (days % 7 >= 5) + 2 * (days >= 70)
    alarms = WorseningDetector.fit(list(answers[:, :60])).detect(list(answers), "high", 2)
    assert len({alarm.person for alarm in alarms if 70 <= alarm.answer < 80}) > 150


def test_steady_people_are_watched_as_closely_as_changeable_ones():
    rng = np.random.default_rng(0)
    steady, changeable = (spread * rng.normal(size=(1000, 180)) for spread in (3, 15))
    detector = WorseningDetector.fit([*steady[:30], *changeable[:30]])
    for answers in (steady, changeable):
        assert len(detector.detect(list(answers), "high", 2)) / (1000 * 180 / 365) == pytest.approx(2, rel=0.4)
    alarms = detector.detect(list(steady[:, :68] + 3 * (np.arange(68) >= 40)), "high", 2)
    assert len({alarm.person for alarm in alarms if alarm.answer >= 40}) > 750


def test_weekly_answers_have_the_same_rate_by_the_calendar():
    rng = np.random.default_rng(0)
    detector = WorseningDetector.fit(steady_answers("normal", 0.2, 60, 16, rng))
    alarms = detector.detect(steady_answers("normal", 0.2, 2000, 52, rng), "high", 2, [7 * np.arange(52)] * 2000)
    assert len(alarms) / 2000 == pytest.approx(2, rel=0.3)


@pytest.mark.parametrize(("carry_over", "found", "days"), [(0, 0.9, 4), (0.7, 0.75, 7)])
def test_a_shift_of_two_sds_is_found_within_days(carry_over, found, days):
    rng = np.random.default_rng(0)
    worse = [own + 2 * own.std() * (np.arange(88) >= 60) for own in steady_answers("normal", carry_over, 800, 88, rng)]
    alarms = fitted_on_both_kinds("normal", rng).detect(worse, "high", 2)
    delays = {alarm.person: alarm.answer - 59 for alarm in reversed(alarms) if alarm.answer >= 60}
    assert len(delays) / 800 > found
    assert np.median(list(delays.values())) <= days


@pytest.fixture(scope="module")
def detector():
    return WorseningDetector(100, 0.3, 0.5)


def test_a_lasting_change_is_found_in_its_own_direction_and_a_bad_day_is_not(detector):
    calm = 40 + 10 * np.sin(np.arange(90) * 2.1)
    worse, spike = calm + 25 * (np.arange(90) >= 60), calm + 500 * np.isin(np.arange(90), [60, 61])
    (alarm,) = detector.detect([spike, worse[:75], calm[:5]], "high", 2)
    assert (alarm.person, alarm.since, alarm.baseline) == (1, 60, pytest.approx(40, abs=0.5))
    assert 62 <= alarm.answer <= 66
    assert detector.detect([worse], "low", 2) == []
    assert [later.answer for later in detector.detect([worse], "high", 2)] == [alarm.answer]


@pytest.mark.parametrize("calm_days", [2, 5, 12])
def test_a_late_joiner_is_watched_from_the_third_answer(detector, calm_days):
    (alarm,) = detector.detect([np.repeat([30.0, 100], [calm_days, 10]), np.full(12, 100.0)], "high", 2)
    assert (alarm.person, alarm.since, alarm.answer, alarm.baseline) == (0, calm_days, calm_days + 2, 30)


def test_answers_that_never_vary_give_no_detector():
    assert WorseningDetector.fit([np.array([3.0]), np.ones(30)]) is None
