import json
from itertools import product

import numpy as np
import pandas as pd
from pydantic import ValidationError

from diurna.readers.formats.bursts import checked_outline
from tests.studies import features_of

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


def test_bursts_that_are_stored_twice_count_once(tmp_path):
    """Two spellings that arrive at the same moment are both kept."""
    starts = ["2024-03-01T09:59:58+01:00", "2024-03-01T10:59:59+01:00", "2024-03-01T23:59:00+01:00"]
    sent = [
        {"start": start, "rr_ms": [812, 790.5, 801] * count} for start, count in zip(starts, (40, 1, 50), strict=True)
    ]
    for person, copies in (("once", [sent]), ("twice", [sent, sent[::-1]])):
        (tmp_path / "recordings" / person).mkdir(parents=True)
        for number, own in enumerate(copies):
            (tmp_path / "recordings" / person / f"{number}.bursts.json").write_text(json.dumps({"bursts": own}))
    features = features_of(tmp_path, {"timezone": "Europe/Berlin"})
    once, twice = features.person("once"), features.person("twice")
    assert len(twice.signals(0, 2**62)["rr_ms"]) == 3 * 91
    for table in ("windows", "minutes", "days"):
        pd.testing.assert_frame_equal(getattr(twice, table), getattr(once, table))
