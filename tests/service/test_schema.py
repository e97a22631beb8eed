"""Schemathesis sends what the OpenAPI schema allows, and what it does not, to a server on loopback."""

import hypothesis
import schemathesis

from tests.service.running import SETTINGS


def test_no_request_from_the_schema_makes_the_service_fail(start_service):
    service = start_service(f"{SETTINGS}[service.limits]\nrequests_per_minute = 100000")
    schema = schemathesis.openapi.from_dict(service.client().get("/openapi.json").json())
    seen = {}
    for number, found in enumerate(schema.get_all_operations()):
        # Each has a person of its own, since one of them withdraws.
        operation, client = found.ok(), service.participant(f"p{number}")
        codes = seen[operation.label] = set()
        modes = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]
        try_cases(hypothesis.strategies.one_of(modes), client, service.url, codes)
    assert {label: codes for label, codes in seen.items() if max(codes) >= 500} == {}
    assert all({200, 422} <= seen[f"POST /api/v1/{route}"] for route in ("recordings", "beats", "assessments")), seen


def try_cases(cases, client, url, codes):
    @hypothesis.seed(0)
    @hypothesis.settings(
        max_examples=60,
        deadline=None,
        database=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(cases)
    def attempt(case):
        answer = case.call(base_url=url, headers={"Authorization": client.headers["Authorization"]}, timeout=60)
        codes.add(answer.status_code)
        assert answer.status_code < 500, case.as_curl_command()

    attempt()
