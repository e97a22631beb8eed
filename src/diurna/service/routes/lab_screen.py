"""The participant's screen in the laboratory. Its token reaches one session, and nothing else."""

import json
import sqlite3
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import FileResponse
from fastapi.security import HTTPAuthorizationCredentials
from pydantic import Field

from diurna.service import accounts
from diurna.service.lab import sessions
from diurna.service.lab.beats import file_beats
from diurna.service.lab.events import Batch, Strict, keep_batch
from diurna.service.lab.protocol import PICTURES, VIDEOS, Materials
from diurna.service.store import Store
from diurna.service.web.access import BEARER, SESSION_COOKIE, TheStore, address_of, rates_of, wrong_token
from diurna.service.web.guard import HEADERS
from diurna.service.web.pages import page

router = APIRouter(prefix="/lab/screen", include_in_schema=False)
# Videos and pictures are fetched whole before the start, so that a lost connection cannot stall them.
POLICY = HEADERS["Content-Security-Policy"].replace("img-src", "img-src blob:").replace("media-src", "media-src blob:")


async def _screen(
    request: Request, store: TheStore, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(BEARER)]
) -> sqlite3.Row:
    """One that was replaced may only hand in its events."""
    session = bearer and sessions.session_of_screen(store, bearer.credentials)
    if not session or (session["has_moved"] and request.scope["endpoint"] is not send_events):
        rates_of(request).wrong_tokens.spend(address_of(request))
        raise wrong_token()
    rates_of(request).requests.spend(("lab", session["id"]))
    return session


Screen = Annotated[sqlite3.Row, Depends(_screen)]


class Pairing(Strict):
    code: str = Field(max_length=40)


@router.get("")
async def screen_page(request: Request) -> Response:
    response = page(request, "lab/screen.html")
    response.headers["Content-Security-Policy"] = POLICY
    return response


@router.post("/pair")
async def pair(request: Request, store: TheStore) -> dict[str, str]:
    rates_of(request).wrong_tokens.spend(address_of(request))
    code = Pairing.model_validate_json(await request.body()).code
    if not (token := await to_thread.run_sync(sessions.pair, store, code)):
        raise HTTPException(404, "That code is wrong, used or out of date. The experimenter can issue a new one.")
    return {"token": token}


@router.get("/session")
def describe(request: Request, store: TheStore, session: Screen) -> dict[str, Any]:
    """The schedule, and how far it has come. The screen does not start in a browser in which staff are signed in."""
    latest = store.rows("SELECT max(time_s) FROM lab_events WHERE session = ?", [session["id"]])[0][0]
    steps = [
        vars(own.step) | {"start_s": own.start_s, "is_done": bool(own.end_s), "trials": own.trials}
        for own in sessions.progress(store, session)
    ]
    return json.loads(session["display"]) | {  # type: ignore[no-any-return]
        "source": session["source"],
        "steps": steps,
        "has_ended": bool(session["outcome"]),
        "has_staff": session["source"] != "simulated" and bool(_staff_here(request, store)),
        "latest_s": latest,
        "now_s": sessions.now_s(),
    }


@router.post("/sign-out")
def sign_staff_out(request: Request, store: TheStore, session: Screen) -> dict[str, float]:
    if staff := _staff_here(request, store):
        accounts.sign_out(store, staff)
    return {"now_s": sessions.now_s()}


@router.get("/file")
def video_or_picture(store: TheStore, session: Screen, name: str) -> Response:
    """Only those that this session shows."""
    videos = {step["video"] for step in json.loads(session["steps"])}
    pictures = {own for names in json.loads(session["display"])["pictures"].values() for own in names}
    path = name in videos | pictures and Materials.of(store.study).find(name, VIDEOS if name in videos else PICTURES)
    if not path:
        raise HTTPException(404, f"The study's lab/ folder has no {name[:100]!r}.")
    return FileResponse(path)


@router.post("/events")
async def send_events(request: Request, store: TheStore, session: Screen) -> dict[str, Any]:
    """The screen calls this each second, also with no events, and so learns the time and whether to stop."""
    batch = Batch.model_validate_json(await request.body())
    has_ended = await to_thread.run_sync(_keep, store, session, batch)
    return {"has_ended": has_ended, "has_moved": bool(session["has_moved"]), "now_s": sessions.now_s()}


def _keep(store: Store, session: sqlite3.Row, batch: Batch) -> bool:
    keep_batch(store, session, batch)
    after = sessions.session_numbered(store, session["id"])
    if has_ended := not after or bool(after["outcome"]):
        file_beats(store, session["id"])
    return has_ended


def _staff_here(request: Request, store: Store) -> accounts.Session | None:
    return accounts.session_with_token(store, request.cookies.get(SESSION_COOKIE, ""))
