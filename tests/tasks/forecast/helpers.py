from dataclasses import replace

from diurna.settings import make_settings
from diurna.tasks.forecast.run import run_forecast


def run(features, /, preset="default", **forecast):
    settings = make_settings({"preset": preset, "forecast": {"features": "crafted"} | forecast})
    return run_forecast(features, settings)


def changed(features, days=None, **study):
    """The same features, with another day table or other parts of the study."""
    return replace(features, study=replace(features.study, **study), _days=features.days if days is None else days)


def only(features, label):
    reports = features.study.reports[["person", "date", label]]
    return changed(features, reports=reports, ratings={label: features.study.ratings[label]})
