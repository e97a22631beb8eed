"""Pages, from the templates in templates/."""

from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

TEMPLATES = Environment(
    loader=PackageLoader("diurna.service"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)


def page(request: Request, template: str, status_code: int = 200, /, **values: Any) -> HTMLResponse:
    """Every template also gets the `service` settings, and the `session` of whoever is signed in, or None."""
    shared = {"service": request.app.state.store.settings.service, "session": getattr(request.state, "session", None)}
    return HTMLResponse(TEMPLATES.get_template(template).render(shared | values), status_code)
