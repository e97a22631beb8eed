"""Who is asking. A route takes a `Participant` or a `SignedIn` argument, and then runs for nobody else."""

import secrets
from typing import Annotated

from fastapi import Depends, HTTPException, Path, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from diurna.core.wording import legible
from diurna.service.accounts import Session, session_with_token
from diurna.service.enrolment import person_with_token
from diurna.service.store import Person, Store
from diurna.service.web.guard import SAFE_METHODS
from diurna.service.web.rates import Rates

SESSION_COOKIE, SIGN_IN_PAGE = "diurna_session", "/staff/sign-in"
BEARER = HTTPBearer(auto_error=False, description="The participant's token, which alone says who they are.")


async def _store(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


TheStore = Annotated[Store, Depends(_store)]


def rates_of(request: Request) -> Rates:
    rates: Rates = request.app.state.rates
    return rates


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def wrong_token() -> HTTPException:
    return HTTPException(401, "The token is missing, wrong or revoked.", {"WWW-Authenticate": "Bearer"})


async def _participant(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(BEARER)]
) -> Person:
    if not bearer:
        raise wrong_token()
    if not (person := person_with_token(request.app.state.store, bearer.credentials)):
        rates_of(request).wrong_tokens.spend(address_of(request))
        raise wrong_token()
    rates_of(request).requests.spend(person.number)
    request.state.person = person
    return person


async def _signed_in(request: Request, store: TheStore) -> Session:
    """A request that changes something must also bear the session's `csrf`, in a header or a form's field."""
    if not (session := session_with_token(store, request.cookies.get(SESSION_COOKIE, ""))):
        if request.method == "GET" and "text/html" in request.headers.get("accept", ""):
            raise HTTPException(303, "Sign in first.", {"Location": SIGN_IN_PAGE})
        raise HTTPException(401, f"Sign in first, at {SIGN_IN_PAGE}.")
    rates_of(request).requests.spend(session)
    request.state.session = session
    if request.method not in SAFE_METHODS:
        sent = request.headers.get("x-csrf-token") or (await request.form()).get("csrf")
        if not secrets.compare_digest(legible(str(sent)).encode(), session.csrf.encode()):
            raise HTTPException(403, "This page is out of date. Load it again.")
    return session


Participant = Annotated[Person, Depends(_participant)]
SignedIn = Annotated[Session, Depends(_signed_in)]


async def _numbered_person(store: TheStore, _: SignedIn, number: Annotated[int, Path(ge=1, lt=2**63)]) -> Person:
    if not (row := store.find("SELECT number, id FROM people WHERE number = ?", [number])):
        raise HTTPException(404, "There is no such person. They may have withdrawn.")
    return Person(*row)


# For staff routes with {number} in their path that write to the audit trail themselves.
NumberedPerson = Annotated[Person, Depends(_numbered_person)]


async def _audited_person(store: TheStore, session: SignedIn, person: NumberedPerson) -> Person:
    await run_in_threadpool(store.audit, session.name, "viewed their page", person)
    return person


# For staff routes with {number} in their path. The view is in the audit trail before the route runs.
AuditedPerson = Annotated[Person, Depends(_audited_person)]
