"""The screening task: evaluated on people whom the model has not seen, then fitted on everyone."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.evaluation.classification import calibration_table, roc_table
from diurna.evaluation.sites import site_rows
from diurna.features.study import StudyFeatures, task_settings
from diurna.models.episode import EpisodeClassifier
from diurna.settings import Overrides, Settings
from diurna.settings.screen import ScreenSettings
from diurna.study.covariates import control_columns, find_covariates, plain_terms
from diurna.tasks.affect.model import AffectModel
from diurna.tasks.duration import announce_task
from diurna.tasks.reasons import CaseRule
from diurna.tasks.screen.affect_source import choose_affect_model, screen_catalogue
from diurna.tasks.screen.baselines import WEAR, WITH_SENSORS, NoPhysiology
from diurna.tasks.screen.diurnal import diurnal_tables
from diurna.tasks.screen.groups import people_groups
from diurna.tasks.screen.heldout import MIN_GROUP_PEOPLE, Trial
from diurna.tasks.screen.in_use import with_use
from diurna.tasks.screen.inputs import gather
from diurna.tasks.screen.labels import Outcome, label_assessments
from diurna.tasks.screen.lift import lift_figures, refusal_figures, site_figures
from diurna.tasks.screen.metrics import screening_metrics
from diurna.tasks.screen.model import ScreenModel, check_days
from diurna.tasks.screen.outcomes import screen_each_outcome
from diurna.tasks.screen.result import ScreenResult
from diurna.tasks.screen.severity import with_severity
from diurna.tasks.screen.unseen_affect import unseen_histories


def run_screen(
    features: StudyFeatures,
    settings: Overrides | None = None,
    affect_model: AffectModel | None = None,
    *,
    estimator: Any = None,
) -> ScreenResult:
    """Evaluate the screening on held-out people, and then fit it on everyone.

    Parameters
    ----------
    features : StudyFeatures
        Of a study with an assessments.csv. An assessment with too few recorded days gets a reason and no probability.
    settings : Settings or dict, optional
        Overrides these values of the study's settings, and no others.
    affect_model : AffectModel, optional
        The study's own, which is fitted again without the people held out. `screen.affect_model` overrides it, and
        the built-in one stands in for it.
    estimator : scikit-learn classifier, optional
        Takes the place of Diurna's model, and is cloned for each fit. It is evaluated, but cannot be stored.

    Returns
    -------
    ScreenResult
        The held-out rows, their metrics, and the final model. With several outcomes in `screen.label` these are the
        first one's, and `outcomes` has the result of each.

    Examples
    --------
    >>> import tempfile
    >>> import diurna
    >>> study = tempfile.mkdtemp()
    >>> _ = diurna.simulate_study(study, ["cohort"], people=12, days=14)
    >>> opened = diurna.open_study(study, {"screen": {"folds": 2, "candidates": ["linear"]}})
    >>> result = diurna.run_screen(diurna.build_features(opened))
    >>> result.heldout["person"].nunique()
    12
    """
    settings = task_settings(features, settings)
    if (assessments := features.study.assessments) is None:
        raise DiurnaError(f"{features.study.path} has no assessments.csv, so there is nothing to screen for.")
    announce_task(features, settings, "screen")
    return screen_each_outcome(assessments, settings, partial(_screen_for, features, settings, affect_model, estimator))


def _screen_for(
    features: StudyFeatures, settings: Settings, affect_model: AffectModel | None, estimator: Any, outcome: Outcome
) -> ScreenResult:
    study, screen, seed = features.study, settings.screen.for_outcome(outcome.label), settings.seed
    unfitted = _classifier(screen, seed, estimator)
    groups = people_groups(study.people, screen.groups)
    assert study.assessments is not None
    rows, rule, notes = label_assessments(study.assessments, outcome)
    _require_both_groups(rows, rule, "", "Check assessments.csv and the cut-offs, or add people.")
    controlled = control_columns(study.people, screen.covariates, "screen.covariates")
    own_affect_model, affect_model = affect_model, choose_affect_model(features, settings, affect_model)
    histories, inputs, series_notes, wear = gather(features, rows, screen, affect_model)
    if not inputs.sensed.names and "channels" not in screen.use:
        notes.append(Note("noted", "study", "none of screen.use was recorded, so screening uses the other channels"))
        screen = screen.model_copy(update={"use": ("channels",)})
        histories, inputs, series_notes, wear = gather(features, rows, screen, affect_model)
    if not {"arousal", "valence"} & set(inputs.families):
        affect_model = None

    has_days, reasons = check_days(inputs.sensed.of(histories), screen)
    usable = np.flatnonzero(has_days)
    _require_both_groups(
        rows.iloc[usable],
        rule,
        f" with {screen.min_days} usable days among the {screen.days} before their assessment",
        "Check the dates in assessments.csv: that day and later ones do not count. If people were assessed once, "
        "before they were recorded, leave the dates out, and each assessment covers the person's recording. "
        "To accept fewer days, lower screen.min_day_share or screen.days.",
    )
    histories, y = histories[usable], rows["observed"].to_numpy()[usable]
    people = pd.factorize(rows["person"].to_numpy()[usable])[0]
    totals = y if outcome.label == "case" else rows["score"].to_numpy()[usable]
    profiles = study.people.loc[rows["person"].iloc[usable]]
    # Where the affect model came from is a path on this machine, and is of no use to a stored model.
    screen = screen.model_copy(update={"affect_model": None})
    known = NoPhysiology.of(rows, study.people, controlled, wear)[usable]
    unfitted = replace(unfitted, families=inputs.families, parts=inputs.parts)
    trial = Trial(ScreenModel(screen, inputs, unfitted, affect_model, outcome), known, y, people, totals)
    folds, site_folds = (
        trial.folds_of_people(profiles, seed),
        trial.folds_of_sites(site_rows(study.people, profiles.index)),
    )
    families = inputs.families[: len(inputs.series)]

    refitter = None
    if affect_model and own_affect_model and not screen.affect_model:
        from diurna.tasks.affect.without_people import Refitter

        refitter = Refitter.of(features, settings, affect_model)
    unseen = partial(unseen_histories, features, rows.iloc[usable], histories, trial.unfitted, refitter)
    histories_for = unseen(folds)
    screened, models = (
        part.set_axis(usable) for part in trial.hold_out(folds, histories_for, "Screening held-out people")
    )
    heldout = rows.join(screened)
    if usual := " and ".join(known.usual_columns):
        threshold = trial.unfitted.threshold_at(y.mean())
        called = (models[usual] >= threshold).astype("Int64")
        heldout = heldout.assign(age_gender_probability=models[usual], age_gender_predicted=called)
    heldout["reason"] = heldout["reason"].fillna(pd.Series(reasons, dtype="str"))
    first = ["person", "date", "observed", "predicted", "probability", "reason"]
    heldout = heldout[[*first, *heldout.columns.drop(first)]]
    notes += series_notes + [
        Note("dropped", "assessment", row.reason, person=row.person, date=row.date.date().isoformat())
        for row in heldout[heldout["reason"] != ""].itertuples()
    ]

    histories = histories_for(None)
    model = trial.fit(histories, np.arange(len(y)))
    scored = heldout.dropna(subset="probability")
    _require_both_groups(
        scored,
        rule,
        " with enough days of the inputs that the model rests on",
        "Limit screen.use to what most people recorded.",
    )
    # These two resample other people than the figures below, which share their draws if nothing comes between them.
    baseline = plain_terms(find_covariates(study.people, known.usual_columns))
    catalogue = screen_catalogue(features.catalogue.channels, model.affect_model)
    diurnal = diurnal_tables(histories, inputs, catalogue, profiles, baseline, y, people, screen, seed)
    refusals = refusal_figures(heldout, seed)
    metrics = screening_metrics(heldout, screen.prevalence, seed)
    metrics |= lift_figures(scored, models, metrics["auc"], seed)
    metrics["without_sensors"]["given"] = [*known.columns, WEAR]
    metrics["all_assessments"] = refusals
    heldout["with_sensors_probability"] = models[WITH_SENSORS]
    heldout["no_sensors_probability"] = models.get(metrics["without_sensors"]["strongest"], y.mean())
    if within := site_figures(scored, models, study.people, seed):
        metrics["within_site"] = within
    if site_folds:
        screened, by_others = trial.hold_out(site_folds, unseen(site_folds), "Screening held-out sites")
        unseen_sites = rows.iloc[usable].reset_index(drop=True).join(screened).dropna(subset="probability")
        if figures := site_figures(unseen_sites, by_others, study.people, seed):
            metrics["site_held_out"] = figures
    metrics |= {
        "label": str(rule),
        "days": screen.days,
        "folds": len(folds),
        "families": list(dict.fromkeys(inputs.families)),
        "series": inputs.names[: len(families)],
        "measures": inputs.names[len(families) :],
        "covariates": [covariate.name for covariate in inputs.covariates],
        "model": model.classifier.choice_,
        "blend": model.classifier.shares_,
        "components": model.classifier.component_shares_,
        "candidates": model.classifier.selection_,
    }
    if usual:
        metrics |= {"baseline": usual, "baseline_columns": known.usual_columns}
    if "band" in heldout:
        metrics["bands"] = _by_band(heldout)
    curves = {}
    if screen.repeats:
        from diurna.tasks.screen.protocol import paper_protocol

        protocol, by_epoch = paper_protocol(histories.hourly, families, y, people, screen, seed)
        if protocol:
            metrics["paper_protocol"], curves["paper_curves"] = protocol, by_epoch
    positive, probability = scored["observed"].to_numpy() == 1, scored["probability"].to_numpy()
    tables = {
        "roc": roc_table(positive, probability),
        "calibration": calibration_table(positive, probability, scored["person"].to_numpy(), seed, 5, by_rank=True),
        "weights": model.weights(),
        **curves,
        **diurnal,
    }
    result = ScreenResult(heldout, metrics, model, notes, tables, catalogue, baseline)
    return with_use(with_severity(result, usable, histories, known, folds, seed), groups, seed)


def _classifier(screen: ScreenSettings, seed: int, estimator: Any) -> EpisodeClassifier:
    """A wrong estimator is refused here, before any long work."""
    if estimator is not None:
        from diurna.models.episode.own import OwnClassifier

        return OwnClassifier(estimator=estimator, seed=seed)
    return EpisodeClassifier(candidates=screen.candidates, lstm=screen.lstm, seed=seed)


def _require_both_groups(rows: pd.DataFrame, rule: CaseRule, having: str, cure: str) -> None:
    controls, cases = (rows.loc[rows["observed"] == label, "person"].nunique() for label in (0, 1))
    if min(controls, cases) < MIN_GROUP_PEOPLE:
        raise DiurnaError(
            f"Screening needs {MIN_GROUP_PEOPLE} cases and {MIN_GROUP_PEOPLE} controls{having}. With {rule} there are "
            f"{cases} and {controls}. {cure}"
        )


def _by_band(heldout: pd.DataFrame) -> dict[str, dict[str, float]]:
    table = heldout.groupby("band", observed=True)["probability"].agg(assessments="size", mean_probability="mean")
    return dict(table.to_dict("index"))
