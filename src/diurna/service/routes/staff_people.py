"""The team's page for one person, and enrolment."""

import json
import re
from typing import Annotated
from urllib.parse import urlsplit

import segno
from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from diurna.core.errors import DiurnaError
from diurna.core.wording import legible
from diurna.service import enrolment, rights
from diurna.service.store import Person, Store
from diurna.service.team.standing import ALERTS, AUDIT, ITEM9, ITEM9_ORDER, UPLOADS, standings
from diurna.service.web.access import AuditedPerson, NumberedPerson, SignedIn, TheStore
from diurna.service.web.staff_pages import PartNumber, part_of_query, staff_page
from diurna.settings.service import is_loopback
from diurna.study.people import fold
from diurna.study.received import RATINGS, id_digest

router = APIRouter(prefix="/staff", include_in_schema=False)

# Each QR code takes some hundredths of a second.
MOST_AT_ONCE = 200
LATEST = 14
Text = Annotated[str, Form()]


@router.get("/people/{number}")
def person_page(request: Request, store: TheStore, person: AuditedPerson, part: PartNumber = 1) -> Response:
    own = [person.number]
    days = store.find("SELECT days FROM compliance WHERE person = ?", own)
    answers = (
        "SELECT given, kind, content FROM answers WHERE person = ? AND (kind = ?) = ? ORDER BY given_s DESC, id DESC"
    )
    ratings, questionnaires = (
        [(given, kind, json.loads(content)) for given, kind, content in rows]
        for rows in (store.rows(f"{answers} LIMIT {LATEST}", [*own, RATINGS, flag]) for flag in (True, False))
    )
    return staff_page(
        request,
        "person",
        person=standings(store, person)[0],
        days=json.loads(days[0]) if days else [],
        ratings=ratings,
        rating_names=list(dict.fromkeys(name for *_, content in ratings for name in content)),
        questionnaires=questionnaires,
        item9=store.rows(f"{ITEM9} WHERE id_digest = ? {ITEM9_ORDER}", [id_digest(person.id)]),
        alerts=store.rows(f"{ALERTS} WHERE number = ? ORDER BY date DESC", own),
        uploads=part_of_query(store, f"{UPLOADS} WHERE number = ? ORDER BY uploads.id DESC", own, part),
        audit=store.rows(f"{AUDIT} WHERE about = ? ORDER BY audit.id DESC LIMIT {LATEST}", own),
        **{
            table: store.rows(f"SELECT * FROM {table} WHERE person = ?", own)
            for table in ("forecasts", "screenings", "model_notes", "mail")
        },
    )


@router.post("/people/{number}/email")
def change_email(store: TheStore, session: SignedIn, person: NumberedPerson, email: Text = "") -> Response:
    enrolment.set_email(store, person, email.strip() or None, session.name)
    return _back_to(person)


@router.post("/people/{number}/reissue")
def reissue(request: Request, store: TheStore, session: SignedIn, person: NumberedPerson) -> Response:
    return _cards(request, store, enrolment.reissue(store, [person], session.name))


@router.post("/people/{number}/revoke")
def revoke(store: TheStore, session: SignedIn, person: NumberedPerson) -> Response:
    enrolment.revoke(store, [person], session.name)
    return _back_to(person)


@router.post("/people/{number}/withdraw")
def withdraw(request: Request, store: TheStore, session: SignedIn, person: NumberedPerson, sure: Text = "") -> Response:
    if fold(sure.strip()) != fold(person.id):
        raise DiurnaError(f"Nothing was deleted. To withdraw {person.id}, type that id.")
    outcome = "What they sent is deleted." if rights.withdraw(store, person, session.name) else rights.STILL_HELD
    text = f"{outcome} Your own files, earlier results, models and backups are yours to clear."
    return staff_page(request, "message", title=f"{person.id} has withdrawn", text=text, is_good=True)


@router.get("/enrol")
def enrolment_page(request: Request, _: SignedIn) -> Response:
    return staff_page(request, "enrol", people="", problem="", most=MOST_AT_ONCE)


@router.post("/enrol")
def enrol(request: Request, store: TheStore, session: SignedIn, people: Text = "") -> Response:
    try:
        ids, emails = _newcomers(legible(people))
        links = enrolment.enrol(store, ids, session.name, emails)
    except DiurnaError as error:
        return staff_page(request, "enrol", 422, people=legible(people), problem=str(error), most=MOST_AT_ONCE)
    return _cards(request, store, links)


def _newcomers(text: str) -> tuple[list[str], dict[str, str]]:
    """A line has an id and perhaps a mail address, as typed or as pasted from a spreadsheet."""
    lines = [re.split(r"\s*[,;\t]\s*|\s+(?=\S+@\S+$)", line.strip(" \t,;")) for line in text.splitlines()]
    lines = [cells for cells in lines if any(cells)]
    if not 0 < len(lines) <= MOST_AT_ONCE:
        raise DiurnaError(f"Give from 1 to {MOST_AT_ONCE} people at a time, one on each line.")
    for cells in (cells for cells in lines if len(cells) > 2):
        raise DiurnaError(f"The line of {cells[0][:80]!r} has more than an id and an address. Give one person a line.")
    seen = set[str]()
    for person, *_ in lines:
        if fold(person) in seen:
            raise DiurnaError(f"{person[:80]!r} is in the list twice, so nobody was added.")
        seen.add(fold(person))
    return [cells[0] for cells in lines], {cells[0]: cells[1] for cells in lines if len(cells) == 2}


def _cards(request: Request, store: Store, links: dict[str, dict[str, str]]) -> Response:
    cards = [
        {"id": person, "link": own["link"], "code": segno.make_qr(own["link"], error="m").svg_data_uri(light="#fff")}
        for person, own in links.items()
    ]
    is_local = is_loopback(urlsplit(enrolment.public_url(store)).hostname or "")
    return staff_page(request, "cards", cards=cards, is_local=is_local)


def _back_to(person: Person) -> Response:
    return RedirectResponse(f"/staff/people/{person.number}#access", 303)
