"""What the service says about itself."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from diurna.service.web.access import TheStore
from diurna.service.web.pages import page

router = APIRouter()


@router.get("/health")
async def health(store: TheStore) -> dict[str, str]:
    """Answers once the service is ready and can read its database. It needs no token."""
    store.find("SELECT 1 FROM people LIMIT 1", [])
    return {"status": "ok"}


@router.get("/docs", include_in_schema=False)
def api_page(request: Request) -> HTMLResponse:
    """FastAPI's own page would load its scripts from another host."""
    return page(request, "api.html", api=request.app.openapi())
