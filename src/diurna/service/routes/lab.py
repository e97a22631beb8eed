"""The experimenter's screens."""

import sqlite3
from datetime import datetime
from io import BytesIO
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from anyio import to_thread
from fastapi import APIRouter, Depends, Form, HTTPException, Path, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import Field

from diurna.core.errors import DiurnaError
from diurna.core.tables import write_csv
from diurna.core.wording import legible
from diurna.service.enrolment import person_named, public_url
from diurna.service.lab import recorder, sessions
from diurna.service.lab.beats import file_beats
from diurna.service.lab.events import Strict
from diurna.service.lab.monitor import STEP_NAMES, describe_session
from diurna.service.lab.protocol import Materials
from diurna.service.lab.schedule import lay_out
from diurna.service.routes.api import receive_upload
from diurna.service.store import Store, audit
from diurna.service.uploads import keep_file, new_draft, safe_name
from diurna.service.web.access import SignedIn, TheStore
from diurna.service.web.pages import page
from diurna.study.lab import read_laboratory, recordings_folder
from diurna.study.received import snapshot

router = APIRouter(prefix="/lab", include_in_schema=False)


async def _lab_session(store: TheStore, staff: SignedIn, number: Annotated[int, Path(ge=1, lt=2**63)]) -> sqlite3.Row:
    if not (session := sessions.session_numbered(store, number)):
        raise HTTPException(404, "There is no such session. Its participant may have withdrawn.")
    return session


LabSession = Annotated[sqlite3.Row, Depends(_lab_session)]


class Marker(Strict):
    time_s: float = Field(gt=1e9, lt=4e9)


class DeviceTime(Strict):
    typed: str = Field(max_length=100)


@router.get("")
def lab_page(request: Request, store: TheStore, staff: SignedIn) -> Response:
    return _lab_page(request, store)


@router.post("/sessions")
def prepare(
    request: Request,
    store: TheStore,
    staff: SignedIn,
    protocol: Annotated[str, Form()] = "",
    person: Annotated[str, Form()] = "",
    source: Annotated[sessions.Source, Form()] = "strap",
) -> Response:
    try:
        number = sessions.prepare(store, protocol, person_named(store, person) if person else None, source, staff.name)
    except DiurnaError as error:
        return _lab_page(request, store, legible(str(error)))
    return RedirectResponse(f"/lab/sessions/{number}", 303)


@router.get("/sessions/{number}")
def session_page(request: Request, store: TheStore, staff: SignedIn, session: LabSession) -> Response:
    store.audit(staff.name, "watched a laboratory session", sessions.person_of(session))
    return page(request, "lab/session.html", lab=session, address=f"{public_url(store)}/lab/screen")


@router.get("/sessions/{number}/state")
def session_state(store: TheStore, session: LabSession) -> dict[str, Any]:
    return describe_session(store, session) | {"now_s": sessions.now_s()}


@router.post("/sessions/{number}/code", status_code=204)
def issue_code(store: TheStore, staff: SignedIn, session: LabSession) -> None:
    with store.writing() as database:
        sessions.issue_code(database, session["id"])
        audit(database, staff.name, "issued a code for a laboratory screen", sessions.person_of(session))


@router.post("/sessions/{number}/stop", status_code=204)
def stop(store: TheStore, staff: SignedIn, session: LabSession) -> None:
    with store.writing() as database:
        sessions.end(database, session["id"], "stopped by the experimenter", sessions.now_s())
        audit(database, staff.name, "stopped a laboratory session", sessions.person_of(session))
    file_beats(store, session["id"])


@router.post("/sessions/{number}/marker", status_code=204)
async def note_marker(request: Request, store: TheStore, session: LabSession) -> None:
    marker = Marker.model_validate_json(await request.body())
    await to_thread.run_sync(recorder.note_marker, store, session, marker.time_s)


@router.post("/sessions/{number}/device-time", status_code=204)
async def line_up(request: Request, store: TheStore, session: LabSession) -> None:
    typed = DeviceTime.model_validate_json(await request.body()).typed
    await to_thread.run_sync(recorder.line_up, store, session, typed, store.settings.timezone)


@router.post("/sessions/{number}/files", status_code=204)
async def send_a_file(request: Request, store: TheStore, session: LabSession, name: str) -> None:
    if session["source"] != "recorder" or not (person := sessions.person_of(session)):
        raise DiurnaError("This session's heartbeats come from a strap, so it takes no files.")
    name = safe_name(recordings_folder(session["id"]) + name)
    with new_draft(store, person) as draft:
        await receive_upload(request, store, person, draft, name)
        # Once it is kept, the draft is gone.
        await to_thread.run_sync(draft.write, limiter=request.app.state.receiving)
        await to_thread.run_sync(recorder.line_up_by_tags, store, session, name, draft.path)
        await to_thread.run_sync(keep_file, store, person, name, draft, limiter=request.app.state.keeping)


@router.get("/{table}.csv")
def download(store: TheStore, staff: SignedIn, table: Literal["blocks", "trials"]) -> Response:
    with snapshot(store.database_file) as database:
        if not (laboratory := read_laboratory(database)):
            raise HTTPException(404, "Nobody has begun a block yet.")
    store.audit(staff.name, f"downloaded the laboratory's {table}")
    write_csv(getattr(laboratory, table), content := BytesIO())
    headers = {"Content-Disposition": f'attachment; filename="{table}.csv"'}
    return Response(content.getvalue(), media_type="text/csv", headers=headers)


def _lab_page(request: Request, store: Store, problem: str = "") -> Response:
    materials, zone = Materials.of(store.study), ZoneInfo(store.settings.timezone or "UTC")
    earlier = [
        dict(row) | {"when": f"{datetime.fromtimestamp(row['created_s'], zone):%Y-%m-%d %H:%M}"}
        for row in store.rows(f"{sessions.SESSIONS} ORDER BY lab_sessions.id DESC")
    ]
    return page(
        request,
        "lab/start.html",
        422 if problem else 200,
        problem=problem,
        protocols=[_offer(materials, name) for name in materials.protocol_names],
        people=[person for [person] in store.rows("SELECT id FROM people ORDER BY id")],
        sessions=earlier,
        had={(own["name"], own["protocol"]) for own in earlier if own["name"] and own["contact_s"]},
        step_names=STEP_NAMES,
    )


def _offer(materials: Materials, name: str) -> dict[str, Any]:
    """A protocol that cannot run is listed with the reason."""
    offer = {"name": name, "title": name, "problem": "", "simulated": False}
    try:
        protocol = materials.protocol(name)
        offer |= {"title": protocol.title, "simulated": protocol.simulated, "blocks": protocol.blocks}
        steps = lay_out(protocol, tuple(range(len(protocol.blocks))))
        offer["minutes"] = max(round(sum(step.seconds or 0 for step in steps) / 60), 1)
        materials.check(protocol)
    except DiurnaError as error:
        offer["problem"] = legible(str(error))
    return offer
