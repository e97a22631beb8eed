"""The participants' page, and the calls that it needs beyond the upload API."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from tempfile import TemporaryFile
from typing import IO

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, StreamingResponse

from diurna.service import rights, survey
from diurna.service.answers import Consent, keep_consent
from diurna.service.own_view import OwnView, own_view
from diurna.service.routes import api as upload_api
from diurna.service.routes.api import TIME, Receipt, json_body
from diurna.service.web.access import Participant, TheStore, rates_of, wrong_token
from diurna.service.web.pages import page

CHUNK_BYTES = 2**20
ZIP = "application/zip"
router = APIRouter(include_in_schema=False)
api = APIRouter(prefix=upload_api.router.prefix, responses=upload_api.router.responses)


@router.get("/")
def participants_page(request: Request, store: TheStore) -> HTMLResponse:
    """It holds nothing of any person, so a phone may keep it. Its script has the token, from after the link's #."""
    settings = store.settings
    return page(
        request,
        "participant.html",
        labels=settings.service.all_labels,
        direction=survey.direction(settings.service.language),
        questions=survey.questions(settings),
        schedule=survey.schedule(settings),
    )


@router.get("/offline.js")
async def service_worker() -> Response:
    """A service worker reaches only the pages below its own address."""
    return Response('import "/static/participant/worker.js";\n', media_type="text/javascript")


@api.get("/me")
def about_me(store: TheStore, person: Participant) -> OwnView:
    """This person's consent, what has arrived from them, and their forecast if the study shows it."""
    if not (view := own_view(store, person)):
        raise wrong_token()
    return view


@api.post("/consent", openapi_extra=json_body(Consent, {"time": TIME}))
async def give_consent(request: Request, store: TheStore, person: Participant) -> Receipt:
    """The person agrees to the study's consent text."""
    consent = Consent.model_validate_json(await request.body())
    return Receipt(new=await to_thread.run_sync(keep_consent, store, person, consent))


@api.get("/me/data", response_class=StreamingResponse, responses={200: {"content": {ZIP: {}}}})
async def download_my_data(request: Request, store: TheStore, person: Participant) -> StreamingResponse:
    """A zip of all that this person has sent."""
    rates_of(request).downloads.spend(person.number)
    with ExitStack() as unless_sent:
        # It has no name, so neither a kill nor a withdrawal can leave it behind.
        file = unless_sent.enter_context(TemporaryFile(dir=store.incoming))
        await to_thread.run_sync(rights.write_own_data, store, person, file)
        unless_sent.pop_all()
    headers = {"Content-Length": str(file.tell()), "Content-Disposition": 'attachment; filename="data.zip"'}
    return StreamingResponse(_chunks(file), headers=headers, media_type=ZIP)


@api.delete("/me", status_code=204)
def withdraw(store: TheStore, person: Participant) -> None:
    """Leave the study. All that this person has sent is deleted, and that cannot be undone."""
    rights.withdraw(store, person)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, CHUNK_BYTES), b"")
