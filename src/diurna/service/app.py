"""The web application, put together."""

from collections import defaultdict
from pathlib import Path

from anyio import CapacityLimiter
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from diurna.core.version import __version__
from diurna.service.routes import about, api, lab, lab_screen, participant, sign_in, staff, staff_people
from diurna.service.store import Store
from diurna.service.web.guard import Guard
from diurna.service.web.rates import Rates
from diurna.service.web.refusals import EXPECTED, refuse

ROUTERS = [
    api.router,
    participant.api,
    participant.router,
    about.router,
    sign_in.router,
    lab.router,
    lab_screen.router,
    staff.router,
    staff_people.router,
]
DESCRIPTION = (
    "Send the participant's token as `Authorization: Bearer TOKEN`. A 2xx means that the data are on disk. "
    "Sending the same thing again gives a 2xx, and stores nothing twice."
)


def create_app(store: Store) -> FastAPI:
    app = FastAPI(title="Diurna", version=__version__, description=DESCRIPTION, docs_url=None, redoc_url=None)
    app.state.store, app.state.rates = store, Rates(store.settings.service.limits)
    # Uploads have threads of their own, so that an answer never queues behind them. A password's hash takes 64 MB.
    app.state.receiving, app.state.keeping, app.state.hashing = map(CapacityLimiter, (2, 12, 1))
    # By person, the drafts of the uploads that are under way.
    app.state.arriving = defaultdict(set)
    for router in ROUTERS:
        app.include_router(router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for kind in EXPECTED:
        app.add_exception_handler(kind, refuse)
    app.add_middleware(Guard, public_url=store.settings.service.public_url)
    return app
