"""The source of recordings that a table suggests."""

import re

import numpy as np

from diurna.core.channels import channel_named
from diurna.core.patterns import SPECIAL
from diurna.core.recording import DAY_NS
from diurna.readers.tables.reshape import CHANNEL_NAMES
from diurna.readers.tables.table import name_key
from diurna.readers.tables.times import TIME_NAMES, TimeKind
from diurna.study.draft import columns as named
from diurna.study.draft.columns import Columns, words_of
from diurna.study.draft.source import (
    Draft,
    find_interval,
    keep_columns,
    name_clock,
    name_column,
    name_interval,
    new_draft,
    some,
)

MOST_CATEGORIES = 8
# Words for levels of activity and of sleep, from the lowest up.
LEVELS = (
    "sedentary|still|stationary|none|inactive|wake",
    "light|low|walk",
    "moderate|fair|medium",
    "very|vigorous|high|run",
)


def draft_recordings(found: Columns, of_file: str, *, is_mixed: bool) -> Draft | None:
    draft, interval = new_draft(found, "recordings"), None if is_mixed else find_interval(found)
    if interval and interval[0] in found.moments and not found.called("|".join(TIME_NAMES)):
        return _intervals(draft, found, interval, of_file)
    if (step_s := name_clock(draft, found)) is None:
        return None
    mapping = draft.settings["columns"]
    measures = [at for at in found.measures if found.table.headings[at] not in mapping.values()]
    if run := found.numbered_run():
        draft.settings["wide"] = run[0]
        stem = SPECIAL.sub("", run[0]).strip(" _.-") or "value"
        channel = channel_named(words_of(stem)) or channel_named(of_file) or of_file
        mapping |= {channel: stem} if channel != name_key(stem) else {}
        draft.settings["keep"] = [stem] * (channel not in mapping)
        draft.channels[channel] = stem, 3600 if "{hour}" in run[0] else 60
        return draft
    if lists := [
        at
        for at in range(len(found.words))
        if at not in found.moments and found.texts(at)[:20].str.match(r"[\[(]?[-\d.]+([,; ]+[-\d.]+){2}").any()
    ]:
        count = found.texts(lists[0]).str.count(r"[\d.]+").median()
        draft.settings["every_s"] = round(step_s / count, 6) if np.isfinite(step_s) else 60
        draft.questions.append("Are the values in each list so many seconds apart?")
        measures += lists
    if doubtful := found.with_word(named.FEELINGS, measures):
        measures = [column for column in measures if column not in doubtful]
        if not is_mixed:
            draft.questions.append(
                f"Is {some(found.headings(doubtful))} an answer, or a device's own score? It is left out."
            )
            draft.is_suggestion = not found.with_word(named.SENSED, measures)
            measures += doubtful * draft.is_suggestion
    if is_mixed:
        derived = found.with_word(named.DERIVED, measures)
        measures = [column for column in found.with_word(named.SENSED, measures) if column not in derived]
        _settle_nights(draft, found, found.with_word(named.NIGHT, measures))
    if step_s < 600:
        unsure = found.with_word("confidence|coverage|quality|accuracy|latitude|longitude", measures)
        measures = [column for column in measures if column not in unsure]
    if not measures and not is_mixed:
        measures = _with_words(draft, found)
    if not measures:
        return None
    _name_channels(draft, found, measures, of_file, step_s)
    if measures:
        keep_columns(draft, found, measures)
    is_timed = "time" in mapping or any(not found.is_daily(column) for column in list(found.moments)[:1])
    if not is_mixed and is_timed and 64_800 < step_s < 108_000 and (sleep := found.with_word(named.NIGHT, measures)):
        lengths = found.with_word("minutes|duration|min", sleep) or sleep
        draft.settings["one_a_day"] = found.table.headings[lengths[0]]
        draft.questions.append("Is each row a night, dated as written? The longest of a date stands for it.")
    return draft


def _name_channels(draft: Draft, found: Columns, measures: list[int], of_file: str, step_s: float) -> None:
    if (kinds := found.called("|".join(CHANNEL_NAMES))) and found.called("value", measures):
        names = sorted(found.texts(kinds[0]).unique())
        ours = {channel_named(words_of(name)): name for name in names}
        draft.settings["columns"] |= {own: name for own, name in ours.items() if own and own != name}
        draft.remarks.append(f"It has a row for each channel: {some(names)}.")
        draft.questions.append("Are any of these, or of later rows', Diurna's own channels? Map them under `columns`.")
        measures[:] = []
        return
    for column in measures:
        is_unnamed = found.words[column] in ("value", "level", "values", "data")
        channel = channel_named(of_file if is_unnamed else found.words[column])
        if channel in draft.channels or (channel == "hr_bpm" and step_s > 3600):
            continue
        if channel or is_unnamed:
            name_column(draft, found, channel or of_file, column)
        if channel:
            draft.channels[channel] = found.table.headings[column], step_s
        values = found.numbers.get(column, np.zeros(1))
        if channel == "rr_ms" and np.nanmedian(values) < 3:
            draft.top_level["channels.rr_ms.unit"] = "s"
        lowest = np.nanmin(values)
        is_placeholder = np.mean(values == lowest) > 0.02 and lowest < 0.7 * np.nanmedian(values)
        if channel in ("spo2_pct", "hr_bpm") and is_placeholder:
            draft.top_level[f"channels.{channel}.missing"] = [float(lowest)]
            draft.questions.append(f"Does {lowest:g} stand for no value? It is so common that it is taken so, above.")


def _with_words(draft: Draft, found: Columns) -> list[int]:
    """The first column of a few words, each with a number."""
    for column in set(range(len(found.words))) - {found.person, *found.moments, *found.times_of_day, *found.numbers}:
        words = sorted(found.texts(column).unique())
        if 1 < len(words) <= MOST_CATEGORIES:
            words.sort(key=_level_of)
            draft.settings["words"] = {word: number for number, word in enumerate(words)}
            draft.questions.append("Are these the right numbers for the words?")
            return [column]
    return []


def _level_of(word: str) -> int:
    return next((level for level, pattern in enumerate(LEVELS) if re.search(pattern, word.lower())), len(LEVELS))


def _intervals(draft: Draft, found: Columns, interval: tuple[int, int], of_file: str) -> Draft:
    name_interval(draft, found, interval)
    draft.remarks.append("Each row holds from its start to its end.")
    if not re.search("sleep", " ".join([of_file, *found.words])):
        measures = found.measures or _with_words(draft, found)
        _name_channels(draft, found, measures, of_file, 60)
        if not measures:
            draft.remarks.append("With no values, the channel is the minutes that they cover.")
            draft.channel_in_path = of_file
        keep_columns(draft, found, measures)
    return draft


def _settle_nights(draft: Draft, found: Columns, nights: list[int]) -> None:
    """Beside a rating, the row's night may be the one before it or the one after. A time of waking shows which."""
    if not nights:
        return
    wakings = found.with_word(named.END, found.moments)
    dates = [found.moments[at].ns // DAY_NS for at in found.moments if found.is_daily(at)]
    days = found.numbers[found.days_from_1970] if found.days_from_1970 is not None else dates[0] if dates else None
    is_later = False
    if wakings and days is not None:
        waking = found.moments[wakings[0]]
        is_later = bool(np.mean((waking.ns // DAY_NS > days)[waking.kinds != TimeKind.UNREADABLE]) > 0.5)
    if is_later:
        draft.settings["next_day"] = found.headings(nights)
        draft.questions.append(f"Does a row's night follow its date? {found.table.headings[wakings[0]]} suggests so.")
    else:
        draft.questions.append(
            "Is a row's night the one that ended on its date? "
            f"If it followed, list {some(found.headings(nights))} under `next_day`."
        )
