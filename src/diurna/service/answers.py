"""Ratings and questionnaires: what is taken, and how it is kept. Whatever is taken here, the study can read."""

import hashlib
import json
import time
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, model_validator

from diurna.core.errors import DiurnaError
from diurna.readers.formats.bursts import Moment
from diurna.service.store import PARTICIPANT, Person, Store, audit
from diurna.settings.questionnaires import KNOWN
from diurna.settings.service import asked_ratings
from diurna.study.received import RATINGS

# A phone whose zone is set wrongly can be a day ahead.
CLOCK_SLACK_S = 2 * 86_400
# For a rating that is declared with no range.
WIDEST_RANGE = (-1e6, 1e6)
REFUSED = "The form was refused, most likely for the device's clock, so it is not in the study's data."


def _is_past(moment: datetime) -> datetime:
    if moment.timestamp() > time.time() + CLOCK_SLACK_S:
        raise ValueError("it lies in the future, so check the device's clock")
    return moment


class Answer(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", use_attribute_docstrings=True)

    time: Annotated[Moment, AfterValidator(_is_past)]
    """When it was given, with the offset of the person's clock."""


class Consent(Answer):
    """The person agrees to the study's consent text."""


class Report(Answer):
    """Daily ratings."""

    answers: dict[str, FiniteFloat] = Field(min_length=1)
    """Some or all of the study's ratings, each within its range. Yes is 1, and no is 0."""


class Items(BaseModel):
    model_config = ConfigDict(strict=True, use_attribute_docstrings=True)

    instrument: Literal["phq9", "gad7"]
    items: list[Annotated[int, Field(ge=0, le=3)] | None]
    """In order, from 0 (not at all) to 3 (nearly every day). An item that was skipped is null."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        known = KNOWN[self.instrument]
        if len(self.items) != known.items or set(self.items) == {None}:
            raise ValueError(f"The {known.title} has {known.items} items, and at least one must be answered")
        return self

    @property
    def calls_for_help(self) -> bool:
        """Whether PHQ-9 item 9, on thoughts of death or self-harm, is above zero."""
        return self.instrument == "phq9" and bool(self.items[8])


class Assessment(Items, Answer):
    """A questionnaire."""

    model_config = Answer.model_config


def keep_consent(store: Store, person: Person, consent: Consent) -> bool:
    """True if it is their first, which is the one that is kept."""
    with store.writing() as database:
        query = "UPDATE people SET consented_s = ? WHERE number = ? AND consented_s IS NULL"
        if is_new := bool(database.execute(query, [consent.time.timestamp(), person.number]).rowcount):
            audit(database, PARTICIPANT, "consented", person)
    return is_new


def keep_report(store: Store, person: Person, report: Report) -> bool:
    """True if it is new. Either way it is on disk."""
    ratings = {**store.settings.ratings, **asked_ratings(store.settings.ratings)}
    for name, value in report.answers.items():
        if name not in ratings:
            raise DiurnaError(f"answers: {name[:60]!r} is no rating of this study, which has {list(ratings)}.")
        low, high = ratings[name].range or WIDEST_RANGE
        if ratings[name].yes_no and value not in (0, 1):
            raise DiurnaError(f"answers.{name}: it must be 1 for yes or 0 for no.")
        if not low <= value <= high:
            raise DiurnaError(f"answers.{name}: it must be from {low:g} to {high:g}.")
    return _keep(store, person, RATINGS, report.time, report.answers)


def keep_assessment(store: Store, person: Person, assessment: Assessment) -> bool:
    """True if it is new. Either way it is on disk."""
    return _keep(store, person, assessment.instrument, assessment.time, assessment.items)


def list_refused_item9(store: Store, person: Person, body: bytes) -> None:
    """A device's wrong clock keeps a questionnaire out of the study, but must not hide item 9 from the team."""
    try:
        sent = Items.model_validate_json(body)
    except ValidationError:
        return
    if sent.calls_for_help:
        key = f"refused {person.number} {hashlib.sha256(body).hexdigest()}"
        with store.writing() as database:
            database.execute(
                "INSERT OR IGNORE INTO item9 (key, person_id, id_digest, is_own, question, answer, doubt, noticed_s) "
                "SELECT ?, id, id_digest, 0, 'PHQ-9 item 9', ?, ?, ? FROM people WHERE number = ?",
                [key, sent.items[8], REFUSED, time.time(), person.number],
            )


def _keep(store: Store, person: Person, kind: str, given: datetime, content: object) -> bool:
    # An offset of zero is mostly a program's UTC. Written as Z, it leaves the date to the person's own zone.
    text = given.isoformat().replace("+00:00", "Z")
    row = person.number, kind, text, given.timestamp(), json.dumps(content, sort_keys=True), time.time()
    query = (
        "INSERT INTO answers (person, kind, given, given_s, content, received_s) VALUES (?, ?, ?, ?, ?, ?) "
        "ON CONFLICT DO NOTHING"
    )
    return store.commits.write(lambda database: bool(database.execute(query, row).rowcount))
