"""The upload API.

The routes read their own bodies. So the token is checked first, and Pydantic's JSON parser refuses what Python's lets
through, such as half a surrogate pair.
"""

from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, ConfigDict, ValidationError

from diurna.core.errors import DiurnaError
from diurna.readers.formats.bursts import Bursts
from diurna.service.answers import Assessment, Report, keep_assessment, keep_report, list_refused_item9
from diurna.service.store import Person, Store
from diurna.service.uploads import Draft, keep_bursts, keep_file, new_draft, safe_name, used_bytes
from diurna.service.web.access import Participant, TheStore
from diurna.service.web.guard import allow_body
from diurna.service.web.refusals import Refusal
from diurna.study.trial_reading import Status

REFUSALS = {
    401: "The token is missing, wrong or revoked.",
    403: "The request came from another site's page.",
    413: "The body is too large, or the person has no room left.",
    422: "The body or the name cannot be used. The answer says why.",
    429: "There were too many requests. Wait as long as Retry-After says.",
    503: "It could not be stored. Send it again later.",
    507: "The disk is full. Send it again later.",
}
TIME = "2024-03-01T21:00:00+01:00"
router = APIRouter(
    prefix="/api/v1", responses={code: {"model": Refusal, "description": text} for code, text in REFUSALS.items()}
)


class Receipt(BaseModel):
    """The data are on disk."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    new: bool
    """False if the same had arrived before."""
    help_text: str | None = None
    """The study's help text, to show at once, after an answer above zero to PHQ-9 item 9."""


class Upload(BaseModel):
    name: str
    sha256: str
    size_bytes: int
    received_s: float
    status: Status


def json_body(model: type[BaseModel], example: dict[str, Any]) -> dict[str, Any]:
    """The `openapi_extra` of a route that reads this model from its body."""
    schema = model.model_json_schema()
    parts = schema.pop("$defs", {})

    def written_out(node: Any) -> Any:
        if isinstance(node, dict) and "$ref" in node:
            return written_out(parts[node["$ref"].rpartition("/")[2]])
        if isinstance(node, dict):
            return {key: written_out(inner) for key, inner in node.items()}
        return [written_out(inner) for inner in node] if isinstance(node, list) else node

    content = {"application/json": {"schema": written_out(schema), "example": example}}
    return {"requestBody": {"required": True, "content": content}}


BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


@router.post("/recordings", openapi_extra={"requestBody": {"required": True, "content": BYTES}})
async def send_a_file(
    request: Request,
    store: TheStore,
    person: Participant,
    name: Annotated[str, Query(description="The file's name, with its folders within the export.")],
) -> Receipt:
    """A file in any format that Diurna reads, with its bytes as the body. It is read afterwards."""
    name = safe_name(name)
    with new_draft(store, person) as draft:
        await receive_upload(request, store, person, draft, name)
        is_new = await to_thread.run_sync(keep_file, store, person, name, draft, limiter=request.app.state.keeping)
    return Receipt(new=is_new)


@router.post("/beats", openapi_extra=json_body(Bursts, {"bursts": [{"start": TIME, "rr_ms": [812, 790]}]}))
async def send_bursts(request: Request, store: TheStore, person: Participant) -> Receipt:
    """A watch's bursts of beats, in any order. Time that was sent before counts once."""
    with new_draft(store, person) as draft:
        await receive_upload(request, store, person, draft, None)
        is_new = await to_thread.run_sync(keep_bursts, store, person, draft, limiter=request.app.state.keeping)
    return Receipt(new=is_new)


@router.post("/reports", openapi_extra=json_body(Report, {"time": TIME, "answers": {"stress": 40}}))
async def send_ratings(request: Request, store: TheStore, person: Participant) -> Receipt:
    """Daily ratings. To correct one, send the new value with the same time."""
    report = Report.model_validate_json(await request.body())
    return Receipt(new=await to_thread.run_sync(keep_report, store, person, report))


@router.post(
    "/assessments", openapi_extra=json_body(Assessment, {"time": TIME, "instrument": "phq9", "items": [0] * 9})
)
async def send_a_questionnaire(request: Request, store: TheStore, person: Participant) -> Receipt:
    """The items of a PHQ-9 or a GAD-7. The last of a day gives its total."""
    try:
        assessment = Assessment.model_validate_json(body := await request.body())
    except ValidationError:
        await to_thread.run_sync(list_refused_item9, store, person, body)
        raise
    is_new = await to_thread.run_sync(keep_assessment, store, person, assessment)
    help_text = store.settings.service.help_text if assessment.calls_for_help else None
    return Receipt(new=is_new, help_text=help_text or None)


@router.get("/recordings")
def list_uploads(store: TheStore, person: Participant) -> list[Upload]:
    """This person's files and bursts that have arrived, the earliest first."""
    query = "SELECT name, sha256, size_bytes, received_s, status FROM uploads WHERE person = ? ORDER BY id"
    return [Upload(**row) for row in store.rows(query, [person.number])]


async def receive_upload(request: Request, store: Store, person: Person, draft: Draft, name: str | None) -> None:
    """The body goes to disk as it comes, so memory does not grow with its size. Bursts have no `name`."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise DiurnaError("The body is a form. Send the file's bytes alone, as curl's --data-binary does.")
    # What else the person is sending takes room too, or many uploads at once could fill everyone's disk.
    arriving: set[Draft] = request.app.state.arriving[person.number]
    limits = store.settings.service.limits

    def allow_what_fits() -> None:
        free_bytes = limits.person_mb * 1e6 - sum(other.written_bytes for other in arriving - {draft})
        kept_bytes, namesake_bytes = used_bytes(store, person, name)
        draft.room_bytes = free_bytes - kept_bytes
        # A repeat needs no room, and shows only once it is here. Bursts may be spelt at any length.
        repeat_bytes = min(namesake_bytes, free_bytes) if name else free_bytes
        most_mb = limits.file_mb if name else limits.beats_mb
        allow_body(request, min(most_mb * 1e6, max(draft.room_bytes, repeat_bytes)))

    arriving.add(draft)
    try:
        allow_what_fits()
        async for chunk in request.stream():
            draft.add(chunk)
            if draft.is_full:
                await to_thread.run_sync(draft.write, limiter=request.app.state.receiving)
                allow_what_fits()
    finally:
        arriving.remove(draft)
