"""The tables of some of a person's days, computed from their cached samples, many days at a time."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain, compress
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from diurna.core.arrays import Bools
from diurna.core.local_time import MINUTES_PER_DAY, Itinerary, LocalDay, day_edges_ns, local_day, local_days
from diurna.core.quality import Note
from diurna.core.recording import DAY_NS, DAY_S, MINUTE_NS, Signal, Signals
from diurna.features.cutoff import Parts, minutes_before, missing_after, samples_before
from diurna.features.extract import WRIST_CHANNELS, Days, extract_days, raw_wrist_signals, tabulate
from diurna.features.person import PersonFeatures
from diurna.features.tables import Columns
from diurna.features.unworn import without_unworn
from diurna.features.wear import looks_back
from diurna.readers.formats.sleep_diary import NAME as DIARY
from diurna.signals.stitch import stitch_days
from diurna.signals.wear import evening_before

if TYPE_CHECKING:
    from diurna.signals.pulse import PulseBeats

# Days are loaded together up to this many samples, which bounds memory however long the person took part.
BATCH_SAMPLES = 4_000_000
# A day with more has its fast pulse wave or ECG read in pieces. That is a little over a day at 256 Hz.
WHOLE_DAY_SAMPLES = 24_000_000


def compute_days(person: PersonFeatures, dates: NDArray[np.datetime64]) -> tuple[dict[str, Columns], list[Note]]:
    """The tables and notes of these sorted dates. Wear rests on the whole of the day before each, too."""
    found, latest = [], list[Days]()
    for today in _recorded(person, local_days(dates, person.timezone), person.until):
        at_hand = [] if person.until else [*latest, today]
        known = {day.number for days in at_hand for day in days.days}
        wanted = [day.number - 1 for day in compress(today.days, looks_back(today.minutes, len(today.days)))]
        others = _recorded(person, [local_day(number, person.timezone) for number in wanted if number not in known])
        found.append(without_unworn(today, chain(at_hand, others), person.source.settings))
        latest = [today]
    return tabulate(found, person.source.settings) if found else ({}, [])


def _recorded(person: PersonFeatures, days: list[LocalDay], until: Mapping[str, int] | None = None) -> Iterator[Days]:
    """These days as they were recorded, each up to its minute in `until`. Whole days with no sample are left out."""
    for batch in _batches(person, days) if days else ():
        # The samples are held by that call alone, so they are let go before the next are loaded.
        yield from _recorded_batch(person, batch, until)


def _batches(person: PersonFeatures, days: list[LocalDay]) -> Iterator[list[LocalDay]]:
    """Days in a row whose samples are loaded together."""
    samples: Counter[str] = Counter()
    for file in person.files:
        samples.update(file.samples_by_date)
    batch: list[LocalDay] = []
    # However few samples a channel has, it gets a value for each minute.
    load, least = 0, MINUTES_PER_DAY * len(person.raw_channels)
    for day in days:
        count = max(samples[day.iso_date], least)
        if batch and (load + count > BATCH_SAMPLES or batch[-1].number + 1 != day.number):
            yield batch
            batch, load = [], 0
        batch.append(day)
        load += count
    yield batch


def _recorded_batch(person: PersonFeatures, batch: list[LocalDay], until: Mapping[str, int] | None) -> Iterator[Days]:
    last = batch[-1]
    end_ns = last.start_ns + minutes_before(last, until[last.iso_date]) * MINUTE_NS if until else last.end_ns
    detected = _beats_of_large_day(person, last, end_ns)
    channels = set(person.raw_channels) - set(detected) if detected else None
    parts = list(person.file_signals(batch[0].start_ns, end_ns, channels))
    if not (until or detected):
        # A traveller's dates include some on which nothing may have been recorded.
        batch = list(compress(batch, _have_samples([signal for _, signal in parts], batch)))
    for days in _alike(batch):
        inside = ((file, signal.between(days[0].start_ns, days[-1].end_ns)) for file, signal in parts)
        yield _extract(person, days, [(file, signal) for file, signal in inside if len(signal)], until, detected)


def _beats_of_large_day(person: PersonFeatures, day: LocalDay, end_ns: int) -> "dict[str, PulseBeats]":
    """So large a day is alone in its batch. Its samples after `end_ns` have no say in how the others are read."""
    if sum(file.samples_by_date.get(day.iso_date, 0) for file in person.files) <= WHOLE_DAY_SAMPLES:
        return {}
    if sum(file.samples_within(day.start_ns, end_ns) for file in person.files) <= WHOLE_DAY_SAMPLES:
        return {}
    # Imported here, so that other studies are spared these modules.
    from diurna.features.long_waves import detect_in_pieces

    return detect_in_pieces(person, day, end_ns)


def _alike(days: list[LocalDay]) -> list[list[LocalDay]]:
    """Days in a row that have 24 hours, as the day before each has. Any other day stands alone."""
    groups: list[list[LocalDay]] = []
    follows = None
    for day in days:
        if day.number == follows and day.length_ns == DAY_NS:
            groups[-1].append(day)
            follows = day.number + 1
        elif day.minutes > 0:
            groups.append([day])
            is_usual = day.length_ns == local_day(day.number - 1, day.timezone).length_ns == DAY_NS
            follows = day.number + 1 if is_usual else None
    return groups


def _extract(
    person: PersonFeatures,
    days: list[LocalDay],
    parts: Parts,
    until: Mapping[str, int] | None,
    detected: "dict[str, PulseBeats]",
) -> Days:
    settings = person.source.settings
    minutes = [minutes_before(day, until[day.iso_date]) if until else day.minutes for day in days]
    logs = [signal for file, signal in parts if signal.channel == "asleep" and DIARY not in file.format]
    has_diary = ~_have_samples(logs, days, minutes)
    samples, totals = _without_daily_values(samples_before(parts, days, minutes) if until else parts, days)
    (signals, notes), (daily, daily_notes) = stitch_days(samples, days, settings), stitch_days(totals, days, settings)
    features = extract_days(signals, days, settings, daily, has_diary, partial(_evening, person), detected)
    features.notes += notes + daily_notes
    return missing_after(features, minutes) if until else features


def _have_samples(signals: list[Signal], days: list[LocalDay], minutes: list[int] | None = None) -> Bools:
    """The days on which any of these has a sample, at all or in the first `minutes`."""
    found, edges_ns = np.zeros(len(days), bool), day_edges_ns(days)
    ends_ns = edges_ns[1:] if minutes is None else edges_ns[:-1] + np.array(minutes) * MINUTE_NS
    for signal in signals:
        found |= signal.time_ns.searchsorted(ends_ns) > signal.time_ns.searchsorted(edges_ns[:-1])
    return found


def _evening(person: PersonFeatures, day: LocalDay) -> Signals:
    span = evening_before(day)
    return raw_wrist_signals(person.signals(span.start_ns, span.end_ns, WRIST_CHANNELS))


def _without_daily_values(parts: Parts, days: list[LocalDay]) -> tuple[list[Signal], list[Signal]]:
    """The samples, and the daily values: those at midnight alone, which is what a date with no time gives."""
    samples, daily, edges_ns = [], [], day_edges_ns(days)
    for file, signal in parts:
        if file.steps_s.get(signal.channel, DAY_S) <= DAY_S / 2 or not len(signal):
            samples.append(signal)
            continue
        edges = signal.time_ns.searchsorted(edges_ns)
        is_daily = signal.time_ns[edges[1:] - 1] == edges_ns[:-1]
        # After a flight a day can start at any hour, and a sample stamped with that moment is a sample.
        if isinstance(days[0].timezone, Itinerary) and signal.channel not in file.local_channels:
            is_daily &= [day.wall_minutes[0] == 0 for day in days]
        is_daily = is_daily.repeat(edges[1:] - edges[:-1])
        daily.append(signal.take(is_daily))
        samples.append(signal.take(~is_daily))
    return samples, daily
