"""Where a person's clock stood, from the offsets that their files state and the trips in study.toml."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Ints
from diurna.core.local_time import Itinerary, Zone, local_dates, offset_zone, wall_clock_ns
from diurna.core.quality import Note
from diurna.core.recording import DAY_NS, HOUR_NS, MINUTE_NS, SECOND_NS, Signal, Stay
from diurna.readers.clock import in_order, local_to_utc, start_of
from diurna.settings.study import StudySettings, TripSettings
from diurna.study.people import Roster

# Once no row states a foreign offset any more, the person is taken to be home after this long.
LINGER_NS = 2 * DAY_NS
# The clocks may change in both places, and a repeated hour is told by the samples around it.
CLOCK_CHANGES_NS = 3 * HOUR_NS


def find_itinerary(home: str, stays_by_file: Iterable[list[Stay]], trips: list[TripSettings]) -> Zone:
    """`home` itself for someone who never left it. Stated trips overrule the files, while they last."""
    moves = _moves_in_files(home, [stays for stays in stays_by_file if stays])
    for trip in trips:
        start_ns, end_ns = _moment_ns(trip.start, home), _moment_ns(trip.end, trip.timezone)
        moves = {at_ns: zone for at_ns, zone in moves.items() if not start_ns <= at_ns <= end_ns} | {
            start_ns: trip.timezone,
            end_ns: moves.get(end_ns, home),
        }
    changes: list[tuple[int, str]] = []
    for at_ns, zone in sorted(moves.items()):
        if zone != (changes[-1][1] if changes else home):
            changes.append((at_ns, zone))
    return Itinerary(home, tuple(changes)) if changes else home


def travellers(people: pd.Series, roster: Roster, settings: StudySettings) -> Iterator[tuple[Bools, Itinerary]]:
    """For each person whose recordings or trips in study.toml show a journey, their rows of a table and that."""
    stated = {
        person: find_itinerary(home, [], own.trips)
        for person, own in settings.people.items()
        if (home := roster.zones.get(person))
    }
    for person, zone in (stated | roster.itineraries).items():
        if isinstance(zone, Itinerary):
            yield np.asarray(people == person), zone


def _moment_ns(moment: datetime, zone: str) -> int:
    return start_of(moment, zone)[0] // MINUTE_NS * MINUTE_NS


def _moves_in_files(home: str, files: list[list[Stay]]) -> dict[int, str]:
    """An offset that never changes is as likely a server's, or that of the phone which made the export."""
    constant = [len({offset_s for *_, offset_s in stays}) == 1 for stays in files]
    rows = sorted((*stay, is_one) for stays, is_one in zip(files, constant, strict=True) for stay in stays)
    if len({row[2] for row in rows}) < 2:
        return {}
    first_ns, last_ns, offset_s, is_constant = np.array(rows, dtype=np.int64).T

    def fits_home(at_ns: Ints) -> Bools:
        return np.asarray(wall_clock_ns(at_ns, home) - at_ns == offset_s * SECOND_NS)

    if (at_home := fits_home(first_ns)).all():
        return {}
    # Nor is a device abroad because it ignores summer time, or while another file shows the person elsewhere.
    other_season = fits_home(first_ns + 120 * DAY_NS) | fits_home(first_ns + 240 * DAY_NS)
    at_home |= other_season & (is_constant == 1)
    middle_ns = first_ns + (last_ns - first_ns) // 2
    moves: dict[int, str] = {}
    back_ns = None
    for row, start_ns in enumerate((first_ns // MINUTE_NS * MINUTE_NS).tolist()):
        if is_constant[row] and not at_home[row]:
            spanned = (middle_ns > first_ns[row]) & (middle_ns < last_ns[row])
            if (spanned & (offset_s != offset_s[row])).any():
                continue
        if back_ns is not None and back_ns >= start_ns:
            del moves[back_ns]
        moves[start_ns] = home if at_home[row] else offset_zone(int(offset_s[row]))
        back_ns = None if at_home[row] else (int(last_ns[row]) + LINGER_NS) // MINUTE_NS * MINUTE_NS
        if back_ns is not None:
            moves[back_ns] = home
    return moves


def travel_notes(zone: Zone, last_ns: int) -> list[Note]:
    """A note for each change of zone up to the last sample."""
    if isinstance(zone, str):
        return []
    moves = [move for move in zone.moves if move[0] <= last_ns]
    dates = local_dates(np.array([at_ns for at_ns, _ in moves], dtype=np.int64), zone)
    return [
        Note("noted", "day", f"the time zone changes: days and hours now follow {name}", date=f"{date:%Y-%m-%d}")
        for date, (_, name) in zip(dates, moves, strict=True)
    ]


def span_at_home(start_ns: int, end_ns: int, itinerary: Itinerary) -> tuple[int, int]:
    """Where the samples of a span can lie while their local times are read as those of home."""
    edges_ns = np.array([start_ns, end_ns])
    walls_ns = [wall_clock_ns(edges_ns, zone) for zone in {zone for *_, zone in itinerary.legs()}]
    first_ns, last_ns = (edges_ns + walls_ns - wall_clock_ns(edges_ns, itinerary.home)).T
    return int(first_ns.min()) - CLOCK_CHANGES_NS, int(last_ns.max()) + CLOCK_CHANGES_NS


def on_travelled_clock(signal: Signal, itinerary: Itinerary) -> Signal:
    """Local times were read as those of home. They are those of wherever the person was."""
    return in_order(replace(signal, time_ns=travelled_ns(signal.time_ns, itinerary)))


def travelled_ns(at_home_ns: Ints, itinerary: Itinerary) -> Ints:
    """The moments at which the traveller's clock showed what that of home did at these."""
    wall_ns, time_ns = wall_clock_ns(at_home_ns, itinerary.home), at_home_ns.copy()
    for (*_, left), (at_ns, _, zone) in pairwise(itinerary.legs()):
        before_ns, after_ns = (wall_clock_ns(np.array([at_ns]), name)[0] for name in (left, zone))
        # The hours that a flight to the east skips, such as a daily value's midnight, stand at the flight.
        time_ns[wall_ns >= before_ns] = at_ns
        # Of the hours that a flight to the west repeats, the second pass is meant. But a day starts only once.
        there = (wall_ns >= after_ns) & ((wall_ns >= before_ns) | (wall_ns % DAY_NS > 0))
        time_ns[there] = at_home_ns[there] if zone == itinerary.home else local_to_utc(wall_ns[there], zone)[0]
    return time_ns
