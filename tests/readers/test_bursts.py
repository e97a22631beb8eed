import json

import numpy as np
from pydantic import ValidationError

from diurna.readers.formats.bursts import checked_outline

BURSTS = [
    {"start": "2024-03-01T09:05:00+01:00", "rr_ms": [812, 790.5, 1000]},
    {"start": "2024-03-01T08:00:00.25Z", "rr_ms": [9]},
]


def verdict(content):
    try:
        return checked_outline(content)
    except ValidationError:
        return None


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
