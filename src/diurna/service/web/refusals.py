"""From an error to an answer. Each is `{"detail": "the reason"}`, or for the team's browsers a page."""

import errno
import sqlite3
from contextlib import suppress

from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

from diurna.core.errors import DiurnaError
from diurna.core.progress import log
from diurna.core.wording import describe_problem, legible
from diurna.service.uploads import NoRoomError
from diurna.service.web.access import wrong_token
from diurna.service.web.staff_pages import staff_page

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
EXPECTED = (
    HTTPException,
    DiurnaError,
    ValidationError,
    RequestValidationError,
    ClientDisconnect,
    OSError,
    sqlite3.DatabaseError,
)


class Refusal(BaseModel):
    detail: str


async def refuse(request: Request, error: Exception) -> Response:
    refusal = _refusal(request, error)
    if hasattr(request.state, "session") and "text/html" in request.headers.get("accept", ""):
        words = {"title": "That did not work", "text": refusal.detail, "is_good": False}
        return await run_in_threadpool(staff_page, request, "message", refusal.status_code, **words)
    return JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)


def _refusal(request: Request, error: Exception) -> HTTPException:
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, ValidationError | RequestValidationError):
        return HTTPException(422, describe_problem(error.errors()))
    if isinstance(error, ClientDisconnect):
        return HTTPException(400, "The body was cut short.")
    if not isinstance(error, OSError | sqlite3.Error):
        return HTTPException(413 if isinstance(error, NoRoomError) else 422, legible(str(error)))
    person = getattr(request.state, "person", None)
    with suppress(OSError, sqlite3.Error):
        if person and not request.app.state.store.find("SELECT 1 FROM people WHERE number = ?", [person.number]):
            return wrong_token()  # They withdrew while this was under way.
    # An OSError's own text has the file's name.
    cause = error.strerror if isinstance(error, OSError) else getattr(error, "sqlite_errorname", type(error).__name__)
    log.error("A request was refused, since the disk or the database failed: %s.", cause)
    if cause == "SQLITE_FULL" or getattr(error, "errno", None) in NO_ROOM:
        return HTTPException(507, "The server's disk is full. Keep the data, and send them again later.")
    return HTTPException(503, "The server cannot store this now. Send it again later.", {"Retry-After": "30"})
