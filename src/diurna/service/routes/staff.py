"""The team's overview, and the full lists behind it."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Form, Path, Request, Response
from fastapi.responses import RedirectResponse

from diurna.figures.captions import natural_order
from diurna.service.team import jobs
from diurna.service.team.mail import failed_mail
from diurna.service.team.standing import (
    ALERTS,
    AUDIT,
    ITEM9,
    ITEM9_ORDER,
    UNREADABLE,
    Standing,
    failed_jobs,
    item9_news,
    mark_handled,
    standings,
)
from diurna.service.web.access import SignedIn, TheStore
from diurna.service.web.staff_pages import PartNumber, audit_list, part_of_list, part_of_query, staff_page
from diurna.study.people import fold

router = APIRouter(prefix="/staff", include_in_schema=False)

ROWS_IN_OVERVIEW = 8
GROUPS: dict[str, tuple[str, Callable[[Standing], object]]] = {
    "all": ("Everyone", lambda person: True),
    "sync": ("Must sync", lambda person: person.must_sync),
    "wear": ("Low wear", lambda person: person.low_wear),
    "answers": ("Few answers", lambda person: person.few_answers),
    "revoked": ("Link revoked", lambda person: person.is_revoked),
}
MODEL_GROUPS: dict[str, tuple[str, Callable[[Standing], object]]] = {
    "positive": ("Screened positive", lambda person: person.screens_positive),
    "unwatched": ("Not fully watched", lambda person: person.has_model_notes),
}
# Whoever is furthest behind comes first. For syncing, that is whoever can still be reached in time.
ORDERS: dict[str, Callable[[Standing], Any]] = {
    "behind": lambda person: -(person.must_sync + bool(person.low_wear) + bool(person.few_answers)),
    "id": lambda person: 0,
    "wear": lambda person: (person.wear_hours is None, person.wear_hours),
    "answers": lambda person: (person.answer_rate is None, person.answer_rate),
    "upload": lambda person: person.last_upload_s or 0,
    "sync": lambda person: (person.is_losing_data, (person.sync_by_s or 0) * (-1 if person.is_losing_data else 1)),
}
LATEST_ALERTS, LATEST_UNREADABLE = f"{ALERTS} ORDER BY date DESC, number", f"{UNREADABLE} ORDER BY uploads.id DESC"


@router.get("")
def overview(request: Request, store: TheStore, _: SignedIn) -> Response:
    audit_list(request, "the overview")
    # Taken before the list, so that an answer that arrives in between makes the page refresh.
    news = item9_news(store)
    people = sorted(standings(store), key=lambda person: natural_order(person.id))
    groups = {name: list(filter(belongs, people)) for name, (_, belongs) in (GROUPS | MODEL_GROUPS).items()}
    return staff_page(
        request,
        "overview",
        latest=news["latest"],
        item9=part_of_query(store, f"{ITEM9} WHERE handled_s IS NULL {ITEM9_ORDER}"),
        counts={name: len(own) for name, own in groups.items()},
        to_sync=part_of_list(sorted(groups["sync"], key=ORDERS["sync"]), size=ROWS_IN_OVERVIEW),
        people=part_of_list(sorted(people, key=ORDERS["behind"])),
        alerts=part_of_query(store, LATEST_ALERTS, size=ROWS_IN_OVERVIEW),
        unreadable=part_of_query(store, LATEST_UNREADABLE, size=ROWS_IN_OVERVIEW),
        jobs={job["name"]: job for job in store.rows("SELECT * FROM jobs")},
        failed_jobs=[(jobs.TITLES[job["name"]], job) for job in failed_jobs(store)],
        failed_mail=failed_mail(store),
    )


@router.get("/news")
def news(store: TheStore, _: SignedIn) -> dict[str, int]:
    """What an open page asks, to know whether it is out of date. It names nobody, so it is not audited."""
    return item9_news(store)


@router.get("/people")
def people(
    request: Request,
    store: TheStore,
    _: SignedIn,
    find: str = "",
    group: str = "all",
    order: str = "",
    part: PartNumber = 1,
) -> Response:
    audit_list(request, "the list of people")
    groups = GROUPS | (MODEL_GROUPS if store.settings.service.model else {})
    group, wanted = group if group in groups else "all", fold(find.strip())
    order = order if order in ORDERS else group if group in ORDERS else "id"
    chosen = [person for person in standings(store) if groups[group][1](person) and wanted in fold(person.id)]
    chosen.sort(key=lambda person: (ORDERS[order](person), natural_order(person.id)))
    titles = {name: title for name, (title, _) in groups.items()}
    return staff_page(
        request, "people", people=part_of_list(chosen, part), groups=titles, group=group, order=order, find=find
    )


@router.get("/item9")
def item9(request: Request, store: TheStore, _: SignedIn, part: PartNumber = 1) -> Response:
    audit_list(request, "the answers to item 9")
    rows = part_of_query(store, f"{ITEM9} {ITEM9_ORDER}", number=part)
    return staff_page(request, "list", title="Answers to item 9", table="item9", rows=rows)


@router.post("/item9/{answer}/handled")
def handled(
    store: TheStore,
    session: SignedIn,
    answer: Annotated[int, Path(ge=1, lt=2**63)],
    back: Annotated[str, Form()] = "",
    undo: Annotated[bool, Form()] = False,
) -> Response:
    mark_handled(store, answer, session.name, not undo)
    is_ours = back.startswith("/staff/") and back.isascii() and back.replace("/", "").isalnum()
    return RedirectResponse(back if is_ours else "/staff", 303)


@router.get("/alerts")
def alerts(request: Request, store: TheStore, _: SignedIn, part: PartNumber = 1) -> Response:
    audit_list(request, "the alerts")
    rows = part_of_query(store, LATEST_ALERTS, number=part)
    return staff_page(request, "list", title="Alerts of the last seven days", table="alerts", rows=rows)


@router.get("/uploads")
def unreadable(request: Request, store: TheStore, _: SignedIn, part: PartNumber = 1) -> Response:
    audit_list(request, "the unreadable uploads")
    rows = part_of_query(store, LATEST_UNREADABLE, number=part)
    return staff_page(request, "list", title="Unreadable uploads", table="uploads", rows=rows)


@router.get("/audit")
def audit_trail(request: Request, store: TheStore, _: SignedIn, part: PartNumber = 1) -> Response:
    rows = part_of_query(store, f"{AUDIT} ORDER BY audit.id DESC", number=part)
    return staff_page(request, "list", title="Audit trail", table="audit", rows=rows)


@router.post("/update")
def update(store: TheStore, session: SignedIn) -> Response:
    jobs.ask_for_update(store, session.name)
    return RedirectResponse("/staff#figures", 303)
