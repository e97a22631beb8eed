"""The associations task, on a study or on any table of days."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.core.tables import KEYS
from diurna.features.catalogue import Catalogue
from diurna.features.study import StudyFeatures, task_settings
from diurna.settings import Overrides, merge, validated
from diurna.settings.associations import AssociationSettings
from diurna.settings.study import RatingSettings
from diurna.study.covariates import DESIGN_COLUMNS
from diurna.tasks.associations.effects import Pair, false_discovery_rates, fit_pairs
from diurna.tasks.associations.inputs import Days, suggestion
from diurna.tasks.associations.result import AssociationResult
from diurna.tasks.associations.terms import traits_of
from diurna.tasks.forecast.rating import is_yes_no
from diurna.tasks.reasons import NotTested, WildValue

TEST_KEYS = ["label", "feature", "lag_days", "level", "outcome"]
FIGURES = ["effect", "sd", "low", "high", "p", "q", "per_unit", "se", "df", "slope_sd"]
ODDS = ["odds_ratio", "odds_ratio_low", "odds_ratio_high"]
COLUMNS = [*TEST_KEYS[:-1], *FIGURES, *ODDS, "people", "days", "hypothesis"]


def run_associations(features: StudyFeatures, settings: Overrides | None = None) -> AssociationResult:
    """Estimate how each rating goes with a short list of day features, within and between people.

    Parameters
    ----------
    features : StudyFeatures
        Of a study with a reports.csv. A day counts where both the rating and the feature are known.
    settings : Settings or dict, optional
        Overrides these values of the study's settings, and no others.

    Returns
    -------
    AssociationResult
        Its `effects` are in rating points for one SD of the feature. `lag_days` is the feature's date minus the
        rating's, and a night has the date on which it ends.

    Examples
    --------
    >>> import tempfile
    >>> import diurna
    >>> study = tempfile.mkdtemp()
    >>> _ = diurna.simulate_study(study, ["ratings"], people=4, days=21)
    >>> opened = diurna.open_study(study, {"associations": {"features": ["steps"]}})
    >>> result = diurna.run_associations(diurna.build_features(opened))
    >>> result.effects.query("label == 'mood' and level == 'within'")["lag_days"].tolist()
    [-1, 0, 1]
    """
    chosen, study = task_settings(features, settings).associations, features.study
    if study.reports is None:
        raise DiurnaError(f"{study.path} has no ratings. Add reports.csv with person, date and a rating.")
    answers = _by_day(features.calendar.believed(study.reports))
    scales = {
        label: scale.model_copy(update={"yes_no": is_yes_no(study, label, answers[label].to_numpy(float))})
        for label, scale in study.ratings.items()
    }
    days = Days(answers, _by_day(features.days), study.people, scales, features.catalogue, chosen.keep_wild_values)
    return _test(days, chosen, chosen.features)


def find_associations(
    table: pd.DataFrame,
    ratings: str | Sequence[str],
    features: str | Sequence[str],
    settings: Mapping[str, Any] | None = None,
) -> AssociationResult:
    """Estimate how ratings go with daily features in a table of your own, within and between people.

    The models are those of `run`: see docs/associations.md.

    Parameters
    ----------
    table : pandas.DataFrame
        A row for each `person` and `date`, in any order, with NaN for what is missing. Date a night by the day on which
        it ends. Any of `site`, `device`, `arm` and `coverage` (the share of the day worn) are allowed for.
    ratings, features : str or sequence of str
        Columns of numbers. A rating that is always 0 or 1 gets a logistic model.
    settings : dict, optional
        Any keys of `[associations]` but `features`.

    Returns
    -------
    AssociationResult
        Its `effects` are in rating points for one SD of the feature, and `per_unit` for one of its own units.
        `lag_days` is the feature's date minus the rating's.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import diurna
    >>> rng = np.random.default_rng(0)
    >>> days = pd.DataFrame({"person": range(20)}).merge(
    ...     pd.DataFrame({"date": pd.date_range("2024-03-01", periods=30)}), how="cross"
    ... )
    >>> days["steps"] = rng.normal(8000, 2000, len(days))
    >>> days["mood"] = rng.normal(50, 5, len(days)) + 0.002 * days["steps"]
    >>> effects = diurna.find_associations(days, "mood", "steps").effects
    >>> effects.query("q < 0.001")[["lag_days", "level", "per_unit"]].round(3).values.tolist()
    [[0, 'within', 0.002]]
    """
    chosen = validated(AssociationSettings, merge(settings or {}), "settings")
    labels, names = ([given] if isinstance(given, str) else list(dict.fromkeys(given)) for given in (ratings, features))
    named = [one.feature for one in chosen.hypotheses.values()]
    measured = list(dict.fromkeys([*names, *named, *(["coverage"] if "coverage" in table else [])]))
    for name in (*KEYS, *labels, *measured):
        if name not in table:
            raise DiurnaError(f"The table has no column {name!r}. {suggestion(name, map(str, table.columns))}")
        if name not in KEYS and not pd.api.types.is_numeric_dtype(table[name]):
            raise DiurnaError(f"The column {name!r} holds {table[name].dtype}, not numbers. Convert it first.")
    table = _by_day(_with_dates(table))
    if table.index.has_duplicates:
        person, date = table.index[table.index.duplicated()][0]
        raise DiurnaError(f"{person} has several rows on {date.date()}. Give one row for each person and date.")
    scales = {label: RatingSettings(yes_no=bool(table[label].dropna().isin((0, 1)).all())) for label in labels}
    people = table.loc[:, table.columns.isin([*DESIGN_COLUMNS, *chosen.covariates])].groupby("person").first()
    days = Days(table[labels], table[measured], people, scales, Catalogue(), chosen.keep_wild_values)
    return _test(days, chosen, names)


def _with_dates(table: pd.DataFrame) -> pd.DataFrame:
    if table[KEYS].isna().any(axis=None) or pd.api.types.is_numeric_dtype(table["date"]):
        raise DiurnaError("Every row needs a person, and a date such as 2024-03-01.")
    try:
        dates = pd.to_datetime(table["date"], format="ISO8601")
    except ValueError:
        raise DiurnaError("The dates are not all like 2024-03-01. Convert them with pandas.to_datetime.") from None
    return table.assign(date=dates.dt.tz_localize(None).dt.normalize())


def _by_day(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype({"person": "str", "date": "datetime64[s]"}).set_index(KEYS)


def _test(days: Days, settings: AssociationSettings, wanted: Sequence[str] | None) -> AssociationResult:
    notes: list[Note] = []
    if wanted is None:
        features, notes = days.shortlist()
    else:
        features = list(dict.fromkeys(days.column(name, "associations.features") for name in wanted))
    lags, labels = sorted(set(settings.lags_days)), list(days.scales)
    named = _hypotheses(days, settings)
    explored = [
        (label, feature, lag, level, "rating")
        for label, feature in product(labels, features)
        for level, lag in [*(("within", lag) for lag in lags), ("between", settings.between_lag_days)]
    ]
    asked = pd.DataFrame(list(dict.fromkeys([*explored, *named])), columns=TEST_KEYS)
    pairs = [Pair(*row) for row in asked[list(Pair._fields)].drop_duplicates().itertuples(index=False)]

    traits, covariates = traits_of(days.people, settings)
    fitted = pd.DataFrame(fit_pairs(days, pairs, traits, settings), columns=[*COLUMNS[:-1], "outcome"])
    tests = asked.merge(fitted.astype(asked.dtypes), "left", TEST_KEYS).astype(dict.fromkeys(FIGURES + ODDS, float))
    tests["hypothesis"] = [named.get(key, "") for key in asked.itertuples(index=False, name=None)]
    tests["per_unit"] = tests["effect"] / tests["sd"]
    notes += _untested(tests[tests["p"].isna()], days)
    notes += _wild_values(asked["feature"].unique(), days)
    for _, family in tests[tests["p"].notna()].groupby(tests["hypothesis"] != ""):
        tests.loc[family.index, "q"] = false_discovery_rates(family)

    tests = tests.astype({"people": "Int64", "days": "Int64"})
    effects = tests[tests["p"].notna() & (tests["outcome"] == "rating")]
    repeats = [lags if level == "between" else [lag] for level, lag in effects[["level", "lag_days"]].to_numpy()]
    effects = effects.assign(lag_days=repeats).explode("lag_days").astype({"lag_days": int})
    return AssociationResult(
        effects[COLUMNS].reset_index(drop=True),
        tests.loc[tests["hypothesis"] != "", ["hypothesis", "outcome", *COLUMNS[:-1]]].reset_index(drop=True),
        {feature: days.describe(feature) for feature in asked["feature"].unique()},
        days.scales,
        _spreads(days),
        covariates,
        settings,
        notes,
    )


def _hypotheses(days: Days, settings: AssociationSettings) -> dict[tuple[Any, ...], str]:
    """Their names, by the values of `TEST_KEYS`."""
    named: dict[tuple[Any, ...], str] = {}
    for name, one in settings.hypotheses.items():
        setting = f"associations.hypotheses.{name}"
        # A study's columns are read in lower case.
        rating = one.rating if one.rating in days.scales else one.rating.strip().lower()
        if rating not in days.scales:
            raise DiurnaError(
                f"{setting} names {one.rating!r}, which is no rating. {suggestion(one.rating, days.scales)}"
            )
        lag = one.lag_days if one.level == "within" else settings.between_lag_days
        key = rating, days.column(one.feature, setting), lag, one.level, one.outcome
        if key in named:
            raise DiurnaError(f"{setting} asks the same as {named[key]!r}. Remove one, or change its lag or level.")
        named[key] = name or "unnamed"
    return named


def _untested(tests: pd.DataFrame, days: Days) -> Iterator[Note]:
    for (label, level), own in tests.groupby(["label", "level"], sort=False):
        yield NotTested(label, days.words(own["feature"].unique()), level).note("dropped", "association", len(own))


def _wild_values(features: Iterable[str], days: Days) -> Iterator[Note]:
    for feature in features:
        why = WildValue(days.describe(feature).words)
        for person, date in days.measures.index[np.sort(days.wild_rows(feature))]:
            yield why.note("dropped", "value", person=person, date=f"{date:%Y-%m-%d}")


def _spreads(days: Days) -> dict[tuple[str, str], float]:
    answers = days.answers.astype(float).replace([np.inf, -np.inf], np.nan)
    people = answers.groupby("person")
    sds = {"within": (answers - people.transform("mean")).std(), "between": people.mean().std()}
    return {(label, level): float(own[label]) for label in days.scales for level, own in sds.items()}
