"""Every route is found by walking the app, so a new one is tested with no change here."""

import re

from fastapi.routing import iter_route_contexts

from diurna.service.web import access
from tests.service.running import TIME, phq9, rate, send_file

# These need no token and no sign-in. They must show nothing of any person.
PUBLIC = {
    "GET /",
    "GET /offline.js",
    "GET /health",
    "GET /docs",
    "GET /lab/screen",
    "POST /lab/screen/pair",
    "GET /openapi.json",
    "GET /staff/sign-in",
    "POST /staff/sign-in",
}
SECRETS = ("ada-7731", "73.25", "insomnia")


def routes(service):
    """Each route's name, method, address for the first person, and the functions that it depends on."""
    found = []
    for route in iter_route_contexts(service.app.routes):
        assert route.methods or route.path == "/static", "a mount or a socket would escape this test"
        for method in (route.methods or set()) - {"HEAD"}:
            needs = set(dependencies(getattr(route, "dependant", None)))
            found.append((f"{method} {route.path}", method, re.sub(r"\{.*?\}", "1", route.path), needs))
    assert {"POST /api/v1/beats", "POST /staff/sign-out"} | PUBLIC <= {name for name, *_ in found}
    return found


def dependencies(dependant):
    for inner in dependant.dependencies if dependant else []:
        yield inner.call
        yield from dependencies(inner)


def with_secrets(service):
    ada = service.participant(SECRETS[0])
    assert all(
        sent.is_success for sent in (rate(ada, stress=73.25), phq9(ada, [3] * 9), send_file(ada, "insomnia.csv"))
    )
    return rows_of_the_first(service)


def rows_of_the_first(service):
    tables = service.store.rows("SELECT t.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE c.name='person'")
    queries = ["people WHERE number = 1", *(f"{name} WHERE person = 1" for [name] in tables)]
    return [tuple(row) for query in queries for row in service.store.rows(f"SELECT * FROM {query}")]


def test_no_route_opens_without_a_token(service):
    before = with_secrets(service)
    for client in (service.client(), service.client("wrong")):
        client.cookies["diurna_session"] = "wrong"
        for name, method, address, _ in routes(service):
            answer = client.request(method, address, json={})
            assert answer.status_code == 401 or (name in PUBLIC and answer.status_code < 500), name
            assert not any(secret in answer.text for secret in SECRETS), name
            assert "default-src 'none'" in answer.headers["content-security-policy"], name
    assert rows_of_the_first(service) == before


def test_no_route_reaches_a_person_with_another_ones_token(service):
    before = with_secrets(service)
    for number, (name, method, address, needs) in enumerate(routes(service)):
        other, naming = service.participant(f"other{number}"), {"person": SECRETS[0], "number": 1, "name": "x.csv"}
        answer = other.request(method, address, params=naming, json={"time": TIME, "answers": {"stress": 5}})
        assert (answer.status_code != 401) == (access._participant in needs) or name in PUBLIC, name
        assert answer.status_code < 500, name
        assert not any(secret in answer.text for secret in SECRETS), name
    assert rows_of_the_first(service) == before


def test_no_route_takes_a_write_from_another_site_or_without_the_csrf_token(service):
    with_secrets(service)
    staff = service.staff()
    for name, method, address, needs in (route for route in routes(service) if route[1] != "GET"):
        for headers in ({"Origin": "https://other.example"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
            assert staff.request(method, address, headers=headers).status_code == 403, name
        if access._signed_in in needs:
            assert staff.request(method, address, headers={"X-CSRF-Token": ""}).status_code == 403, name
