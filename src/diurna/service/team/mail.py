"""Reminders, and the mail that tells the team to look. No mail holds an id, an answer, a figure or a token."""

import os
import smtplib
import sqlite3
import ssl
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from datetime import datetime, timedelta
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from itertools import chain, islice
from typing import NamedTuple, get_args
from zoneinfo import ZoneInfo

from diurna.core.progress import log
from diurna.core.recording import DAY_S
from diurna.core.wording import legible
from diurna.service.enrolment import public_url
from diurna.service.store import Store
from diurna.service.team.standing import UNREADABLE, failed_jobs, item9_news, standings
from diurna.settings.service import MailSettings, Weekday
from diurna.study.answer_days import DAY_ENDS_HOUR

# The team's mail comes first in each round, so it never waits behind thousands of reminders.
MOST_IN_A_ROUND = 200
FIRST_RETRY_S, LONGEST_RETRY_S, TIMEOUT_S, KEPT_S = 60, 15 * 60, 20, 7 * DAY_S
TEAM_DAY_STARTS = timedelta(hours=8)
CUT_SHORT = "The service stopped while sending it, so it may not have arrived."


class Mail(NamedTuple):
    """`key` names the recipient and the occasion. A mail with no `person` is to the team."""

    key: str
    person: int | None
    to: str
    subject: str
    text: str


def send_due_mail(store: Store, now_s: float | None = None) -> None:
    """What is due is worked out anew in each round, so nobody is reminded late, or after they have answered."""
    if not (smtp := store.settings.service.smtp).host:
        return None
    now_s = now_s or time.time()
    query = "SELECT key FROM mail WHERE tried_s > ? AND (retry_s IS NULL OR retry_s > ?)"
    settled = {key for [key] in store.rows(query, [now_s - 2 * DAY_S, now_s])}
    due = chain(_calls_to_the_team(store, now_s, settled), _reminders(store, now_s, settled))
    if not (mails := list(islice(due, MOST_IN_A_ROUND))):
        return None
    with ExitStack() as stack:
        try:
            server = stack.enter_context(closing(_connect(smtp)))
        except (OSError, ValueError) as error:
            return _record_failure(store, mails, now_s, error)
        for mail in mails:
            if not store.stopping.is_set():
                _send(store, server, mail, now_s)
        with suppress(OSError):
            server.quit()
    with store.writing() as database:
        database.execute("DELETE FROM mail WHERE tried_s < ?", [now_s - KEPT_S])
    return None


def failed_mail(store: Store) -> list[sqlite3.Row]:
    """Of the last day, by reason."""
    return store.rows(
        "SELECT problem, count(*) AS mails, max(tried_s) AS tried_s, count(*) - count(person) AS to_the_team, "
        "min(person) AS number FROM mail WHERE problem != '' AND tried_s > ? "
        "GROUP BY problem ORDER BY to_the_team DESC, mails DESC",
        [time.time() - DAY_S],
    )


def _calls_to_the_team(store: Store, now_s: float, settled: set[str]) -> Iterator[Mail]:
    """At once for each new answer to item 9, and each day while one is not handled. For all else, once a day."""
    service = store.settings.service
    day = (datetime.fromtimestamp(now_s, ZoneInfo(store.settings.timezone or "UTC")) - TEAM_DAY_STARTS).date()
    waiting, latest = item9_news(store).values()
    occasion, when = (f"{day} {latest}", "now") if waiting else (f"{day}", "today")
    untold = [address for address in service.smtp.team if f"{address} {occasion}" not in settled]
    if untold and (waiting or _needs_a_look(store, now_s)):
        text = f"Something needs the team's attention. Please sign in at {public_url(store)}/staff"
        for address in untold:
            yield Mail(f"{address} {occasion}", None, address, f"{service.title}: please look {when}", text)


def _needs_a_look(store: Store, now_s: float) -> bool:
    return bool(
        failed_jobs(store)
        or store.rows(f"{UNREADABLE} AND received_s > ? LIMIT 1", [now_s - DAY_S])
        or store.rows("SELECT 1 FROM alerts WHERE date >= date(?, 'unixepoch', '-2 days') LIMIT 1", [now_s])
        or any(person.must_sync and not person.is_losing_data for person in standings(store))
    )


def _reminders(store: Store, now_s: float, settled: set[str]) -> Iterator[Mail]:
    settings, labels = store.settings, store.settings.service.all_labels
    schedule = settings.service.schedule
    day_ends = timedelta(hours=DAY_ENDS_HOUR if settings.day_ends_hour is None else settings.day_ends_hour)
    people = store.rows(
        "SELECT number, email, timezone, last_answer, "
        "(SELECT max(given_s) FROM answers WHERE person = number AND kind = 'ratings') AS answered_s "
        "FROM people LEFT JOIN compliance ON person = number WHERE email IS NOT NULL AND token_hash IS NOT NULL"
    )
    for number, email, zone, last_answer, answered_s in people:
        now = datetime.fromtimestamp(now_s, ZoneInfo(zone or settings.timezone or "UTC"))
        today = now.date().isoformat()
        is_time = now.time() >= schedule.remind_at and get_args(Weekday)[now.weekday()] in schedule.weekdays
        # An answer in the small hours was for the day before.
        began = min(now.replace(hour=0, minute=0, second=0, microsecond=0) + day_ends, now)
        has_answered = (answered_s or 0) >= began.timestamp() or last_answer == today
        if is_time and not has_answered and (key := f"{number} {today}") not in settled:
            yield Mail(key, number, email, labels["reminder_subject"], labels["reminder_text"])


def _connect(smtp: MailSettings) -> smtplib.SMTP:
    """The server's certificate and name are checked, which smtplib does not do unless it is told to."""
    # Unless it is given a name to greet with, smtplib asks the DNS for this machine's.
    host, ours = smtp.host or "", "localhost"
    with ExitStack() as stack:
        server: smtplib.SMTP
        if smtp.security == "tls":
            server = smtplib.SMTP_SSL(host, smtp.port, ours, timeout=TIMEOUT_S, context=ssl.create_default_context())
        else:
            server = smtplib.SMTP(host, smtp.port, ours, TIMEOUT_S)
        stack.callback(server.close)
        if smtp.security == "starttls":
            server.starttls(context=ssl.create_default_context())
        if smtp.user:
            server.login(smtp.user, os.environ.get("DIURNA_SMTP_PASSWORD", ""))
        stack.pop_all()
    return server


def _send(store: Store, server: smtplib.SMTP, mail: Mail, now_s: float) -> None:
    """After a kill at the wrong moment, a reminder is not sent twice, and the team's mail is not lost."""
    if mail.person:
        with store.writing() as database:
            if not _record(database, mail, now_s, CUT_SHORT, is_failure=False):
                return
    sender = store.settings.service.smtp.sender or ""
    try:
        server.send_message(_message(mail, sender), sender, [mail.to])
    except Exception as error:  # One strange address must not hold up everyone else's mail.
        _record_failure(store, [mail], now_s, error)
    else:
        with store.writing() as database:
            _record(database, mail, now_s, "", is_failure=False)


def _message(mail: Mail, sender: str) -> EmailMessage:
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = sender, mail.to, " ".join(mail.subject.split())
    message["Date"], message["Message-ID"] = formatdate(usegmt=True), make_msgid(domain=sender.rpartition("@")[2])
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(mail.text, cte="quoted-printable")
    return message


def _record_failure(store: Store, mails: list[Mail], now_s: float, error: Exception) -> None:
    log.error("Sending mail failed with %s. /staff has the reason.", type(error).__name__)
    with store.writing() as database:
        for mail in mails:
            _record(database, mail, now_s, _reason(error), is_failure=True)


def _reason(error: Exception) -> str:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        error = smtplib.SMTPResponseException(*next(iter(error.recipients.values())))
    if isinstance(error, smtplib.SMTPResponseException):
        said = error.smtp_error.decode(errors="replace") if isinstance(error.smtp_error, bytes) else error.smtp_error
        return f"The mail server said: {error.smtp_code} {said}"[:300]
    return legible(str(error) or type(error).__name__)[:300]


def _record(database: sqlite3.Connection, mail: Mail, now_s: float, problem: str, *, is_failure: bool) -> bool:
    """False if the person has withdrawn. Each failure doubles the wait."""
    if mail.person and not database.execute("SELECT 1 FROM people WHERE number = ?", [mail.person]).fetchone():
        return False
    [failures] = database.execute("SELECT failures FROM mail WHERE key = ?", [mail.key]).fetchone() or [0]
    retry_s = now_s + min(FIRST_RETRY_S * 2**failures, LONGEST_RETRY_S) if is_failure else None
    database.execute(
        "INSERT OR REPLACE INTO mail (key, person, failures, tried_s, retry_s, problem) VALUES (?, ?, ?, ?, ?, ?)",
        [mail.key, mail.person, failures + is_failure, now_s, retry_s, problem],
    )
    return True
