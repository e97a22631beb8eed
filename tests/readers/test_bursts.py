import json
from itertools import product

import numpy as np
from pydantic import ValidationError

from diurna.readers.formats.bursts import checked_outline

BURSTS = [
    {"start": "2024-03-01T09:05:00+01:00", "rr_ms": [812, 790.5, 1000]},
    {"start": "2024-03-01T08:00:00.25Z", "rr_ms": [9]},
]


def verdict(content):
    try:
        starts_s, end_s = checked_outline(content)
    except ValidationError:
        return None
    return starts_s.tolist(), end_s


def test_the_quick_check_of_the_usual_spelling_agrees_with_the_full_one():
    random, content = np.random.default_rng(0), json.dumps({"bursts": BURSTS}).encode()
    assert verdict(content) == ([1709280300, 1709280000.25], 1709280300 + 2.6025)
    verdicts = []
    for place in range(len(content)):
        for byte in random.choice(list(b'0129,.-+"[]{} Z\n\xff'), 4):
            changed = content[:place] + bytes([byte]) * random.integers(3) + content[place + 1 :]
            # A space at the start changes nothing but the spelling.
            verdicts.append(verdict(changed))
            assert verdicts[-1] == verdict(b" " + changed), changed
    assert 20 < verdicts.count(None) < len(verdicts) - 20


def test_both_checks_agree_on_starts_at_the_edges_of_the_calendar():
    dates = ["2023-02-29", "2024-02-29", "2024-04-31", "2024-00-10", "2000-01-01", "2099-12-31"]
    for date, time, offset in product(dates, ["00:00:00", "23:59:60", "24:00:00"], ["Z", "+23:59", "-24:00", "+01:60"]):
        content = json.dumps({"bursts": [{"start": f"{date}T{time}{offset}", "rr_ms": [800]}]}).encode()
        assert verdict(content) == verdict(b" " + content), content
