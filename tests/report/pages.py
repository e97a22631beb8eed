"""Reading a report as its reader would, and the awkward names that the test study uses."""

import html
import re

MARKUP, FORMULA, FOREIGN = "<img src=x onerror=alert(1)>", r"$\frac{a$ & 'b'", "参加者 مريم"
PEOPLE = {"p01": MARKUP, "p02": FORMULA, "p03": FOREIGN}
RATINGS = {"stress": "<u>$x^{$ 压力"}
LABELS = {"aroused": "_<i>$y_$"}


def text_of(page, section=None):
    """The words of a page, or of one of its sections."""
    if section:
        page = re.search(rf'<section id="{section}">(.*?)</section>', page, re.DOTALL)[1]
    page = re.sub(r"<style.*?</style>", "", page, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def person_text(page, person):
    parts = (part.partition("</details>")[0] for part in page.split('<details class="person">')[1:])
    return next(text for text in map(text_of, parts) if text.startswith(f"{person} "))
