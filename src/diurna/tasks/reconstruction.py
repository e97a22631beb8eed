"""How well a day encoder rebuilds later days. This needs no labels, and `compare` runs it as the autoencoder task."""

from dataclasses import dataclass

import pandas as pd

from diurna.core.errors import DiurnaError
from diurna.core.progress import track
from diurna.core.tables import KEYS
from diurna.evaluation.splits import forward_cut
from diurna.features.learned.encoder import DayEncoder
from diurna.features.study import StudyFeatures
from diurna.tasks.comparison import rebuilt_unit
from diurna.tasks.forecast.selection import fit_encoders

MOST_DAYS_A_PERSON = 30


@dataclass(eq=False)
class ReconstructionResult:
    """`heldout` has the `error` of each later `person`, `date` and `channel`, and its `unit`.

    The error is the mean square over the day's minute means, so that input rates can be compared.
    """

    heldout: pd.DataFrame
    encoder: DayEncoder


def run_reconstruction(features: StudyFeatures) -> ReconstructionResult:
    """Fit the encoder that `forecast.features` names on the days before `forecast.cut`, and rebuild later ones."""
    features.require_timezone()
    settings, days = features.study.settings, features.recorded_days
    if days.empty:
        raise DiurnaError(f"{features.study.path} has no recorded day to learn from. See 'diurna inspect'.")
    cut = forward_cut(days["date"], settings.forecast.cut)
    before_cut = (features.days["date"] < cut).to_numpy()
    contest = fit_encoders(features, before_cut, settings)
    encoders, notes = contest.encoders, contest.notes
    if len(encoders) != 1:
        cure = 'Set forecast.features to one of "temporal", "static" and "pca".'
        raise DiurnaError(notes[-1].reason if notes and not encoders else f"One encoder is needed. {cure}")
    (encoder,) = encoders.values()

    errors = []
    for _, later in track(list(days[days["date"] >= cut].groupby("person")), "Rebuilding later days"):
        minutes = encoder.examples(features, later.head(MOST_DAYS_A_PERSON))
        minutes["error"] = (minutes["reconstructed"] - minutes["observed"]).astype(float) ** 2
        errors.append(minutes.groupby([*KEYS, "channel"], as_index=False)["error"].mean())
    if not any(map(len, errors)):
        raise DiurnaError(f"No day from {cut.date()} on is full enough to rebuild. Lower autoencoder.min_coverage.")
    heldout = pd.concat(filter(len, errors), ignore_index=True)
    units = {channel: rebuilt_unit(channel, settings.autoencoder.scale_daily) for channel in encoder.channels}
    return ReconstructionResult(heldout.assign(unit=heldout["channel"].map(units)), encoder)
