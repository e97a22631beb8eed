"""From assessments to outcomes, and to the cases and controls of each."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.settings import Settings
from diurna.settings.questionnaires import Questionnaire, all_questionnaires
from diurna.settings.screen import ScreenSettings
from diurna.tasks.reasons import CaseRule


@dataclass(frozen=True)
class Outcome:
    """What is screened for. `label` is its column of the assessments, and `words` follow "the probability of".

    `questionnaire` gives the score. It is the label's own or, for `case`, the first that the study has, if any.
    """

    label: str = "case"
    words: str = "a case as the study defines it"
    questionnaire: Questionnaire | None = None

    @property
    def title(self) -> str:
        """The questionnaire's, or empty for `case`."""
        return "" if self.label == "case" or self.questionnaire is None else self.questionnaire.title

    @property
    def screening(self) -> str:
        """As in "the GAD-7 screening"."""
        return f"{self.title} screening".strip()


def find_outcomes(assessments: pd.DataFrame, settings: Settings) -> list[Outcome]:
    """Those that `screen.label` names or, if it names none, `case` or else the first questionnaire."""
    screen, known = settings.screen, all_questionnaires(settings.questionnaires)
    present = [name for name in ("case", *known) if name in assessments and assessments[name].notna().any()]
    # A study that declares a questionnaire of its own means to use it.
    present.sort(key=lambda name: (name != "case", name != "phq9", name not in settings.questionnaires))
    labels = screen.labels or present[:1] or ["phq9"]
    for label in [label for label in labels if label not in present]:
        raise DiurnaError(
            f"assessments.csv has no values of '{label}'. Add that column, or change screen.label: there is "
            f"{', '.join(present) or 'no score'}."
            + f" Declare it under [questionnaires.{label}]."
            * (label not in ("case", *known))
        )
    for label in set(screen.recalibrate_to if isinstance(screen.recalibrate_to, dict) else ()) - set(labels):
        raise DiurnaError(f"screen.recalibrate_to names '{label}', but the outcomes are {', '.join(labels)}.")
    scored = [label for label in labels if label != "case"]
    beside_case = next((known[name] for name in [*scored, *present] if name != "case"), None)
    return [
        Outcome(questionnaire=beside_case) if label == "case" else _outcome(known[label], screen, scored)
        for label in labels
    ]


def _outcome(questionnaire: Questionnaire, screen: ScreenSettings, scored: list[str]) -> Outcome:
    """The cut-offs under [screen] are for the only questionnaire, or else the PHQ-9. The preset's are the PHQ-9's."""
    cut_offs = {
        ours: value
        for ours, key in (("cut_off", "case_min"), ("control_cut_off", "control_max"))
        if (value := getattr(screen, key)) is not None
        and (questionnaire.name == "phq9" or ("phq9" not in scored and key in screen.model_fields_set))
    }
    if cut_offs and (questionnaire.bad == "low" or (len(scored) > 1 and "phq9" not in scored)):
        raise DiurnaError(
            f"screen.case_min and screen.control_max do not suit {' and '.join(scored)}. "
            f"Write cut_off and control_cut_off under [questionnaires.{questionnaire.name}]."
        )
    questionnaire = replace(questionnaire, **cut_offs)
    try:
        questionnaire.check()
    except ValueError as error:
        raise DiurnaError(f"On the {questionnaire.title}, {error}. Change screen.case_min or control_max.") from None
    worse = "more" if questionnaire.bad == "high" else "less"
    words = f"{questionnaire.with_article} of {questionnaire.cut_off:g} or {worse}"
    return Outcome(questionnaire.name, words, questionnaire)


def severity_band(scores: pd.Series, questionnaire: Questionnaire) -> pd.Series:
    bands = dict(sorted(questionnaire.bands.items(), key=lambda band: band[1]))
    return pd.cut(scores, [*bands.values(), np.inf], right=False, labels=list(bands))


def label_assessments(assessments: pd.DataFrame, outcome: Outcome) -> tuple[pd.DataFrame, CaseRule, list[Note]]:
    """The assessments that are a case or a control, the rule, and notes on the rest.

    The table has `person`, `date`, `observed`, `score` (the questionnaire's total, else `observed`) and the person's
    `previous` score. It is sorted by person and date.
    """
    table = assessments.sort_values(["person", "date"], kind="stable", ignore_index=True)
    questionnaire, values = outcome.questionnaire, table[outcome.label].astype(float)
    score = table[questionnaire.name if questionnaire else "case"].astype(float)
    previous = score.groupby(table["person"]).ffill().groupby(table["person"]).shift()
    if outcome.label == "case" or questionnaire is None:
        observed, rule = values, CaseRule()
    else:
        observed, rule = _cases_and_controls(values, questionnaire)
    between = observed.isna() & values.notna()
    reasons = {f"no {outcome.label}": values.isna(), "between the two cut-offs": between}
    notes = [
        Note("dropped", "assessment", reason, int(count), person=str(person))
        for reason, rows in reasons.items()
        for person, count in table.loc[rows, "person"].value_counts(sort=False).items()
    ]
    labelled = table[["person", "date"]].assign(observed=observed, score=score, previous=previous)
    if questionnaire and questionnaire.bands:
        labelled["band"] = severity_band(score, questionnaire)
    return labelled.dropna(subset="observed").astype({"observed": int}).reset_index(drop=True), rule, notes


def _cases_and_controls(scores: pd.Series, questionnaire: Questionnaire) -> tuple[pd.Series, CaseRule]:
    worse, cut_off = 1 if questionnaire.bad == "high" else -1, questionnaire.cut_off
    is_case = worse * (scores - cut_off) >= 0
    if (control := questionnaire.control_cut_off) is not None:
        is_control = worse * (scores - control) <= 0
    else:
        is_control = scores.notna() & ~is_case
        control = cut_off - worse if cut_off % 1 == 0 and (scores.dropna() % 1 == 0).all() else None
    return pd.Series(np.select([is_case, is_control], [1, 0], np.nan)), CaseRule(questionnaire, control)
