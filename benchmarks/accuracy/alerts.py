"""False alarms and the delay to detection on simulated onsets, and the alarm rate on SSAQS."""

from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from benchmarks.harness import main
from diurna.evaluation.splits import forward_cut
from diurna.models.worsening import FEWEST_BASELINE_ANSWERS, RECENT_ANSWERS, WorseningDetector
from diurna.study.folder import open_study
from examples.ssaqs import build_study

RATES_PER_YEAR = (0.5, 2, 4)
UNWATCHED = FEWEST_BASELINE_ANSWERS + RECENT_ANSWERS
PEOPLE, DAYS, ONSET, FOLLOW_UP = 2000, 180, 60, 28


def steady_answers(people, days, rng, carry_over=0.3):
    """Skewed, with a personal level and spread, and carrying over from day to day. The SD is 1 on average."""
    noise = lfilter([np.sqrt(1 - carry_over**2)], [1, -carry_over], rng.gamma(4, 0.5, (people, days + 20)) - 2)[:, 20:]
    spread = rng.lognormal(0, 0.25, (people, 1))
    return rng.normal(0, 1, (people, 1)) + spread * noise, spread


def simulated(rate):
    rng = np.random.default_rng(0)
    detector = WorseningDetector.fit(list(steady_answers(60, 90, rng)[0]))
    answers, spread = steady_answers(PEOPLE, DAYS, rng)
    alarms = detector.detect(list(answers), "high", rate)
    figures = {"false_alarms_per_year": len(alarms) / (PEOPLE * (DAYS - UNWATCHED) / 365)}
    for shift_sd in (1, 2):
        worse = answers + shift_sd * spread * (np.arange(DAYS) >= ONSET)
        delays = {}
        for alarm in detector.detect(list(worse[:, : ONSET + FOLLOW_UP]), "high", rate):
            if alarm.answer >= ONSET:
                delays.setdefault(alarm.person, alarm.answer - ONSET + 1)
        figures[f"{shift_sd}_sd"] = {"found": len(delays) / PEOPLE, "median_days": np.median(list(delays.values()))}
    return figures


def on_ssaqs(reports, label, rate):
    """Calibrated before the forecast's cut, and counted from it on."""
    cut = forward_cut(reports["date"])
    people = [own.set_index("date")[label].dropna() for _, own in reports.groupby("person")]
    detector = WorseningDetector.fit([own[own.index < cut].to_numpy() for own in people])
    alarms = detector.detect([own.to_numpy() for own in people], "high", rate)
    count = sum(people[alarm.person].index[alarm.answer] >= cut for alarm in alarms)
    watched = sum((own.index[UNWATCHED:] >= cut).sum() for own in people)
    return {"alarms": count, "answers": watched, "alarms_per_year": count / watched * 365}


def measure(data: Path, work: Path) -> dict:
    build_study(data / "ssaqs", work / "ssaqs")
    reports = open_study(work / "ssaqs").reports
    real = {label: {rate: on_ssaqs(reports, label, rate) for rate in RATES_PER_YEAR} for label in ("stress", "anxiety")}
    return {"simulated": {rate: simulated(rate) for rate in RATES_PER_YEAR}, "ssaqs": real}


if __name__ == "__main__":
    main(measure)
