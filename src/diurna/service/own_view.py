"""What a participant is told about themselves. Nothing here reads a screening result."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from diurna.readers.formats.bursts import SUFFIX
from diurna.service.store import Person, Store
from diurna.study.received import RATINGS
from diurna.study.trial_reading import Status

MOST_FILES = 5
Kind = Literal["ratings", "questionnaires", "beats", "files"]
ARRIVED = f"""
    SELECT iif(kind = '{RATINGS}', 'ratings', 'questionnaires') AS sort, count(DISTINCT given_s), max(given_s)
    FROM answers WHERE person = ?1 GROUP BY sort
    UNION ALL
    SELECT iif(name GLOB '*{SUFFIX}', 'beats', 'files') AS sort, count(*), max(received_s)
    FROM uploads WHERE person = ?1 GROUP BY sort"""
FILES = f"SELECT name, status FROM uploads WHERE person = ? AND name NOT GLOB '*{SUFFIX}' ORDER BY id DESC LIMIT ?"
ENROLMENT = f"""
    SELECT enrolled_s, consented_s,
        (SELECT max(given_s) FROM answers WHERE person = number AND kind = '{RATINGS}') AS rated_s,
        (SELECT max(given_s) FROM answers WHERE person = number AND kind = 'phq9') AS phq9_s
    FROM people WHERE number = ?"""
FORECASTS = """
    SELECT date, label AS rating, forecast AS value, low, high FROM forecasts
    WHERE person = ? AND forecast IS NOT NULL ORDER BY date"""


class Arrived(BaseModel):
    count: int
    latest_s: float


class OwnFile(BaseModel):
    name: str
    status: Status


class OwnForecast(BaseModel):
    """On the rating's own scale. For a yes or no, `value` is the chance of a yes."""

    date: str
    rating: str
    value: float
    low: float | None
    high: float | None


class OwnView(BaseModel):
    """Times are Unix seconds."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    id: str
    enrolled_s: float
    consented_s: float | None
    rated_s: float | None
    """When the latest ratings were given."""
    phq9_s: float | None
    """When the latest PHQ-9 was given."""
    arrived: dict[Kind, Arrived]
    files: list[OwnFile]
    """The latest few."""
    forecasts: list[OwnForecast]
    """Empty unless the study has `show_forecast`."""


def own_view(store: Store, person: Person) -> OwnView | None:
    """None if they have withdrawn meanwhile."""
    if not (enrolment := store.find(ENROLMENT, [person.number])):
        return None
    arrived = store.rows(ARRIVED, [person.number])
    forecasts = store.rows(FORECASTS, [person.number]) if store.settings.service.show_forecast else []
    return OwnView(
        **enrolment,
        id=person.id,
        arrived={kind: Arrived(count=count, latest_s=latest_s) for kind, count, latest_s in arrived},
        files=[OwnFile(**row) for row in store.rows(FILES, [person.number, MOST_FILES])],
        forecasts=[OwnForecast(**row) for row in forecasts],
    )
