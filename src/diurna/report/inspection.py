"""What `inspect` found, as text for a terminal."""

from typing import Any

import pandas as pd

from diurna.core.wording import counted

MOST_ROWS = 40


def inspection_text(found: dict[str, Any]) -> str:
    lines = [f"{found['path']}: {found['format']}"]
    if "people" in found:
        lines.append(f"Time zone: {found['timezone'] or 'none'}. Ratings: {', '.join(found['ratings']) or 'none'}.")
        lines += [f"{name}: {size['rows']} rows, {size['people']} people" for name, size in found["tables"].items()]
        people = pd.DataFrame.from_dict(found["people"], orient="index")
        lines += ["", _table(people.assign(channels=people["channels"].str.join(", ")))]
    elif found["channels"]:
        lines += ["", _table(pd.DataFrame.from_dict(found["channels"], orient="index"))]

    lines += ["", "Problems:" if found["problems"] else "No problems."]
    for problem in found["problems"][:MOST_ROWS]:
        place = ", ".join(filter(None, [problem["file"] or problem["person"], problem["channel"]]))
        amount = f"{counted(problem['count'], problem['unit'])} {problem['action']}"
        lines.append(f"  {place}{': ' * bool(place)}{amount}: {problem['reason']}")
    if len(found["problems"]) > MOST_ROWS:
        lines.append(f"  and {len(found['problems']) - MOST_ROWS} more, which --json lists")
    return "\n".join(lines)


def _table(table: pd.DataFrame) -> str:
    return str(table.to_string(max_rows=MOST_ROWS, na_rep="", float_format="{:.6g}".format))
