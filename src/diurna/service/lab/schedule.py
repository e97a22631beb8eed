"""From a protocol to one person's steps. The participant's screen only walks through them."""

import random
from collections import Counter
from collections.abc import Sequence
from itertools import permutations

from diurna.service.lab.protocol import Protocol
from diurna.service.lab.words import WORDS
from diurna.study.lab import Step

Order = tuple[int, ...]


def next_order(blocks: int, earlier: Sequence[Order], seed: str) -> Order:
    """One of the orders that were used least, and of those, one that puts each block where it has been least."""
    used, placed = Counter(earlier), Counter(place for order in earlier for place in enumerate(order))
    orders = list(permutations(range(blocks)))
    random.Random(seed).shuffle(orders)
    return min(orders, key=lambda order: (used[order], sum(placed[place] for place in enumerate(order))))


def lay_out(protocol: Protocol, order: Order) -> list[Step]:
    """Two blocks share the break between them, which is the longer of theirs."""
    words = WORDS | protocol.words
    steps, owed_s = [Step("welcome", text=words["welcome"])], 0.0
    if any(block.kind == "arithmetic" for block in protocol.blocks):
        steps.append(Step("practice"))
    for place, block in enumerate((protocol.blocks[number] for number in order), 1):
        if seconds := max(owed_s, block.break_seconds):
            steps.append(Step("break", seconds=seconds))
        steps += [
            Step("before", place),
            Step("instructions", place, text=block.instructions or words[block.kind]),
            Step(block.kind, place, block.seconds, label=block.label, video=block.video, expect=block.expect),
            Step("after", place),
        ]
        if block.video:
            steps.append(Step("seen", place))
        owed_s = block.break_seconds
    return [*steps, Step("break", seconds=owed_s)] if owed_s else steps
