"""What the participants' page asks, and in which words. It is the same for everyone."""

from typing import Any, NamedTuple

from diurna.settings import Settings
from diurna.settings.service import QuestionSettings, ServiceSettings, asked_ratings
from diurna.settings.service_labels import (
    CONSENT_LABELS,
    FORECAST_LABELS,
    HELP_LABELS,
    LABELS,
    PHQ9_LABELS,
    REMINDER_LABELS,
)
from diurna.study.answer_days import DAY_ENDS_HOUR

RIGHT_TO_LEFT_SCRIPTS = {"adlm", "arab", "hebr", "mand", "nkoo", "rohg", "syrc", "thaa"}
RIGHT_TO_LEFT_LANGUAGES = {
    *("apc", "ar", "arb", "ary", "arz", "ckb", "dv", "fa", "he", "iw", "ks"),
    *("nqo", "pnb", "prs", "ps", "rhg", "sd", "syr", "ug", "ur", "yi"),
}
# For a study that declares no ratings.
USUAL_QUESTIONS = {
    "mood": QuestionSettings(text="How was your mood today?", low="Sad", high="Happy"),
    "health": QuestionSettings(text="How was your health today?", low="Sick", high="Healthy"),
    "stress": QuestionSettings(text="How stressed were you today?", low="Calm", high="Stressed"),
}


class Question(NamedTuple):
    name: str
    wording: QuestionSettings
    ends: tuple[float, float]
    is_yes_no: bool

    @property
    def text(self) -> str:
        return self.wording.text or self.name


def questions(settings: Settings) -> list[Question]:
    wordings = ({} if settings.ratings else USUAL_QUESTIONS) | settings.service.questions
    return [
        Question(name, wordings.get(name, QuestionSettings()), rating.range or (0, 1), bool(rating.yes_no))
        for name, rating in asked_ratings(settings.ratings).items()
    ]


def schedule(settings: Settings) -> dict[str, Any]:
    """The page works out what is due by itself, on the phone's clock, so that it can do so offline."""
    own = settings.service.schedule
    return {
        "weekdays": own.weekdays if questions(settings) else [],
        "ratings_from_hour": own.ratings_from.hour + own.ratings_from.minute / 60,
        "day_ends_hour": DAY_ENDS_HOUR if settings.day_ends_hour is None else settings.day_ends_hour,
        "phq9_every_days": own.phq9_every_days,
    }


def direction(language: str) -> str:
    """How a language is written. A script in its tag decides, as in "pa-Arab"."""
    first, *rest = language.lower().split("-")
    scripts = {part for part in rest[:1] if len(part) == len("arab") and part.isalpha()}
    return "rtl" if (scripts & RIGHT_TO_LEFT_SCRIPTS if scripts else first in RIGHT_TO_LEFT_LANGUAGES) else "ltr"


def left_in_english(settings: Settings) -> list[str]:
    """The settings under [service] that a study in another language uses, and has not given its own words."""
    service = settings.service
    if service.language.lower().partition("-")[0] == "en":
        return []
    worded = {name for name, wording in service.questions.items() if wording.text}
    return [
        *["title"] * ("title" not in service.model_fields_set),
        *(f"questions.{question.name}.text" for question in questions(settings) if question.name not in worded),
        *(f"labels.{name}" for name in _shown_labels(service) if name not in service.labels),
    ]


def _shown_labels(service: ServiceSettings) -> list[str]:
    optional = [
        (PHQ9_LABELS, service.schedule.phq9_every_days),
        (FORECAST_LABELS, service.show_forecast),
        (REMINDER_LABELS, service.smtp.host),
        (CONSENT_LABELS, service.consent),
        (HELP_LABELS, service.help_text),
    ]
    unused = {name for labels, is_used in optional if not is_used for name in labels}
    return [name for name in LABELS if name not in unused]
