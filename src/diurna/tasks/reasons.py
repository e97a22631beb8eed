"""Why a task, a rating, a test or a person got no result. Code branches on a reason's class, and never on its words."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from diurna.core.quality import Action, Note
from diurna.settings.questionnaires import Questionnaire


class Reason:
    """A subclass holds the facts. `str` asks `diurna.report.sentences.reasons` for its words."""

    def __str__(self) -> str:
        # This import points up the layers. pyproject.toml allows it by name.
        from diurna.report.sentences.reasons import describe_reason

        return describe_reason(self)

    def note(self, action: Action, unit: str, count: int = 1, person: str = "", date: str = "") -> "Omission":
        return Omission(action, unit, str(self), count, person=person, date=date, why=self)


@dataclass(frozen=True)
class Omission(Note):
    """A note that the report gives beside the results, and not only in quality.csv."""

    why: Reason = field(kw_only=True)


def omitted(notes: Iterable[Note], why: type[Reason] = Reason) -> list[Omission]:
    return [note for note in notes if isinstance(note, Omission) and isinstance(note.why, why)]


@dataclass(frozen=True)
class TooFewAnswers(Reason):
    """A rating lacks so many `answers` on so many `dates` before the cut."""

    label: str
    answers: int
    dates: int
    same_day: bool


@dataclass(frozen=True)
class NoLaterAnswer(Reason):
    label: str
    same_day: bool


@dataclass(frozen=True)
class UntimedAnswers(Reason):
    count: int


@dataclass(frozen=True)
class AffectTaskFailed(Reason):
    task: str
    error: str


@dataclass(frozen=True)
class ScreeningFailed(Reason):
    screening: str
    error: str


@dataclass(frozen=True)
class NotScreenedFor(Reason):
    """The study has these questionnaires too, and only the outcome `screened` was screened for."""

    names: tuple[str, ...]
    titles: tuple[str, ...]
    screened: str


@dataclass(frozen=True)
class TooFewTotals(Reason):
    """Only so many `cases` and `controls` have a total on a questionnaire."""

    name: str
    title: str
    cases: int
    controls: int


@dataclass(frozen=True)
class TooFewDays(Reason):
    usable: int
    days: int
    needed: int


@dataclass(frozen=True)
class InputLacking(Reason):
    """Of the inputs with too few days, `name` carries most of the screening's weight."""

    name: str


@dataclass(frozen=True)
class CaseRule(Reason):
    """Why an assessment is a case, a control or neither. With no `questionnaire`, the study says so itself.

    `control` is the worst total of a control, or None if that is any total short of the cut-off.
    """

    questionnaire: Questionnaire | None = None
    control: float | None = None


@dataclass(frozen=True)
class NotShortlisted(Reason):
    """The `features` are near copies of a `twin` on the list or, with no twin, came after the `most` that it holds."""

    features: tuple[str, ...]
    twin: str
    most: int


@dataclass(frozen=True)
class NotTested(Reason):
    label: str
    features: tuple[str, ...]
    level: Literal["within", "between"]


@dataclass(frozen=True)
class WildValue(Reason):
    feature: str


@dataclass(frozen=True)
class TooFewValues(Reason):
    """To watch a person: in all, or only `lately`."""

    of: Literal["answers", "probabilities"]
    lately: bool = False


@dataclass(frozen=True)
class LongSilent(Reason):
    """A person's device has sent nothing since before the alerts that are shown."""


@dataclass(frozen=True)
class NoRecordings(Reason):
    """A person has no folder of them."""
