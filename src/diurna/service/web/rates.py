"""Limits on how often something may happen."""

import math
import time
from collections import OrderedDict
from collections.abc import Hashable

from fastapi import HTTPException

from diurna.settings.service import LimitSettings

MOST_KEYS = 50_000
SIGN_IN_PERIOD_S = 15 * 60
DOWNLOADS_PER_HOUR = 6


class Rate:
    """A token bucket for each key: `count` at once, and as many again in each period. Use it on the event loop."""

    def __init__(self, count: int, period_s: float) -> None:
        self.count, self.step_s = count, period_s / count
        self.full_at_s: OrderedDict[Hashable, float] = OrderedDict()

    def spend(self, key: Hashable) -> None:
        """Answers 429 if the key has nothing left."""
        now_s = time.monotonic()
        owed_s = max(self.full_at_s.get(key, now_s) - now_s, 0)
        if (wait_s := math.ceil(owed_s - (self.count - 1) * self.step_s)) > 0:
            raise HTTPException(429, f"Too many attempts. Try again in {wait_s} s.", {"Retry-After": str(wait_s)})
        self.full_at_s[key] = now_s + owed_s + self.step_s
        self.full_at_s.move_to_end(key)
        if len(self.full_at_s) > MOST_KEYS:
            self.full_at_s.popitem(last=False)

    def refund(self, key: Hashable) -> None:
        if key in self.full_at_s:
            self.full_at_s[key] -= self.step_s


class Rates:
    def __init__(self, limits: LimitSettings) -> None:
        self.requests = Rate(limits.requests_per_minute, 60)
        self.wrong_tokens = Rate(limits.wrong_tokens_per_minute, 60)
        self.downloads = Rate(DOWNLOADS_PER_HOUR, 3600)
        # To one account, from one address or from the browsers that have signed in to it before.
        self.sign_ins = Rate(limits.failed_sign_ins, SIGN_IN_PERIOD_S)
        self.sign_ins_by_address = Rate(4 * limits.failed_sign_ins, SIGN_IN_PERIOD_S)
        self.sign_ins_by_account = Rate(4 * limits.failed_sign_ins, SIGN_IN_PERIOD_S)
