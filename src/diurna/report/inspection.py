"""What `inspect` found, as text for a terminal."""

from collections import Counter
from textwrap import shorten
from typing import Any

import pandas as pd

from diurna.core.wording import counted
from diurna.report.sentences.item9 import describe_item9

MOST_ROWS, WIDEST_CHANNELS = 40, 60
FORMATS = {"span_s": "{:.10g}".format}
SCOPE = "This covers reading. What cleaning then removes, such as odd beats or unworn time, 'diurna features' counts."


def inspection_text(found: dict[str, Any]) -> str:
    lines = [f"{found['path']}: {found['format']}"]
    if "people" in found:
        lines.append(f"Time zone: {found['timezone'] or 'none'}. Ratings: {', '.join(found['ratings']) or 'none'}.")
        lines += [f"{name}: {size['rows']} rows, {size['people']} people" for name, size in found["tables"].items()]
        people = pd.DataFrame.from_dict(found["people"], orient="index")
        people_with = Counter(channel for own in people["channels"] for channel in own)
        channels = (f"{name} ({counted(count, 'person')})" for name, count in sorted(people_with.items()))
        lines.append(f"Channels: {', '.join(channels) or 'none'}.")
        shown = [shorten(", ".join(own), WIDEST_CHANNELS, placeholder=" ...") for own in people["channels"]]
        lines += ["", _table(people.assign(channels=shown).fillna(""))]
    elif found["channels"]:
        lines += ["", _table(pd.DataFrame.from_dict(found["channels"], orient="index"))]

    lines += ["", "Problems:" if found["problems"] else f"No problems. {SCOPE}"]
    for problem in sorted(found["problems"], key=_rank)[:MOST_ROWS]:
        place = ", ".join(filter(None, [problem["file"] or problem["person"], problem["channel"], problem["date"]]))
        amount = f"{counted(problem['count'], problem['unit'])} {problem['action']}"
        lines.append(f"  {place}{': ' * bool(place)}{amount}: {problem['reason']}")
    if len(found["problems"]) > MOST_ROWS:
        lines.append(f"  and {len(found['problems']) - MOST_ROWS} more, which --json lists")
    if found.get("item9"):
        lines += ["", *describe_item9(pd.DataFrame(found["item9"]).astype({"date": "datetime64[ns]"}))]
    return "\n".join(lines)


def _rank(problem: dict[str, Any]) -> int:
    """Whole files and channels that are lost come first, and then slips in the layout, so that neither is cut off."""
    if problem["action"] == "dropped" and problem["unit"] in ("file", "sheet", "channel"):
        return 0
    return 1 if problem["unit"] in ("folder", "id", "name", "segment") else 2


def _table(table: pd.DataFrame) -> str:
    return str(table.to_string(max_rows=MOST_ROWS, na_rep="", float_format="{:.6g}".format, formatters=FORMATS))
