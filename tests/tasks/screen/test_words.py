import pytest

from diurna.settings.screen import ScreenSettings
from diurna.tasks.screen.words import diurnal_term_words, series_words, statistic_words


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("p_sadness_individual", "probability of “sadness” (individual norm)"),
        ("log_steps", "steps (log)"),
        ("activity_log_l5", "activity in the least active 5 hours"),
        ("temp_c_mean", "average skin temperature"),
        ("light_lux", "light lux"),
    ],
)
def test_series(name, words):
    assert series_words(name) == words


def test_terms_and_statistics():
    assert diurnal_term_words("morning log_steps low") == "steps (log): low in the morning"
    assert diurnal_term_words("morning hr_bpm : evening hr_bpm").endswith("low in both the morning and the evening")
    assert statistic_words("part 2 of 8", ScreenSettings()).startswith("10:00 to 12:00")
    assert statistic_words("part 2 of 8", ScreenSettings(align="waking")).startswith("2 to 4 h after waking")
