"""Several outcomes in one run. The first is the result and the model, and holds the others."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from diurna.core.errors import DiurnaError, working_on
from diurna.core.quality import Note
from diurna.settings import Settings
from diurna.settings.questionnaires import all_questionnaires
from diurna.tasks.reasons import NotScreenedFor, ScreeningFailed
from diurna.tasks.screen.labels import Outcome, find_outcomes
from diurna.tasks.screen.result import ScreenResult


def screen_each_outcome(
    assessments: pd.DataFrame, settings: Settings, screen_for: Callable[[Outcome], ScreenResult]
) -> ScreenResult:
    """One outcome that cannot be screened for does not stop the others."""
    outcomes, results, failures = find_outcomes(assessments, settings), {}, []
    for outcome in outcomes:
        try:
            with working_on(None):
                results[outcome.label] = screen_for(outcome)
        except DiurnaError as error:
            if len(outcomes) == 1:
                raise
            failures.append(ScreeningFailed(outcome.screening, str(error)))
    if not results:
        raise DiurnaError(" ".join(map(str, failures)))
    first = results.pop(next(iter(results)))
    # The outcomes share their recordings, so a note on those stands once.
    seen = set(first.notes)
    notes = first.notes + list(dict.fromkeys(n for one in results.values() for n in one.notes if n not in seen))
    notes += [*(failure.note("dropped", "task") for failure in failures), *_unused(assessments, settings, outcomes)]
    model = replace(first.model, others={label: result.model for label, result in results.items()})
    return replace(first, model=model, notes=notes, others=results)


def _unused(assessments: pd.DataFrame, settings: Settings, outcomes: list[Outcome]) -> list[Note]:
    used = {outcome.questionnaire.name for outcome in outcomes if outcome.questionnaire}
    known = all_questionnaires(settings.questionnaires)
    unused = [known[name] for name in assessments if name in known and name not in used]
    if settings.screen.labels or not unused:
        return []
    names, titles = zip(*((one.name, one.title) for one in unused), strict=True)
    return [NotScreenedFor(names, titles, outcomes[0].label).note("noted", "task")]
