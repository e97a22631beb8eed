"""Mail, through a real SMTP server on loopback."""

import email
import email.policy
import shutil
import socket
import ssl
import subprocess
import time
from contextlib import contextmanager
from datetime import datetime

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from diurna.service import enrolment, rights
from diurna.service.store import Store
from diurna.service.team.findings import Findings, keep_findings
from diurna.service.team.mail import failed_mail, send_due_mail
from tests.service.running import SETTINGS, phq9, rate

WORDS = """
title = "Alltag"
schedule.weekdays = ["mon", "tue", "wed", "thu", "fri"]
labels = { reminder_subject = "Grüße\\nBcc: x@example.org", reminder_text = "Bitte öffnen Sie Ihren Link." }
"""


class Inbox(list):
    refused = ()

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address in self.refused:
            return "550 No such <user>"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.append((*envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default)))
        return "250 OK"

    def taken(self):
        recipients, self[:] = [to.partition("@")[0] for to, _ in self], []
        return recipients


@contextmanager
def mail_server(**options):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    inbox = Inbox()
    inbox.controller = Controller(inbox, "127.0.0.1", port, server_hostname="localhost", ready_timeout=60, **options)
    inbox.controller.start()
    try:
        yield inbox
    finally:
        inbox.controller.stop()


@pytest.fixture
def inbox():
    with mail_server() as inbox:
        yield inbox


@pytest.fixture
def mailing(start_service, inbox):
    def start(*people, security="none", team="[]"):
        smtp = f'host = "127.0.0.1"\nport = {inbox.controller.port}\nsecurity = "{security}"\nteam = {team}\n'
        service = start_service(f'{SETTINGS}{WORDS}[service.smtp]\nsender = "study@example.org"\n{smtp}')
        service.links |= enrolment.enrol(service.store, people, emails={one: f"{one}@example.org" for one in people})
        return service

    return start


def at(moment):
    """In March 2024 in Berlin. The 1st is a Friday."""
    return datetime.fromisoformat(f"2024-03-{moment}+01:00").timestamp()


def test_those_who_have_not_answered_are_reminded_once_in_the_studys_words(mailing, inbox):
    service = mailing("silent", "answered", "night", "revoked", "gone", "west")
    rate(service.participant("answered"), "2024-03-01T09:00:00+01:00", stress=3)
    rate(service.participant("night"), "2024-03-01T00:30:00+01:00", stress=3)
    enrolment.revoke(service.store, [service.person("revoked")])
    rights.withdraw(service.store, service.person("gone"))
    figures = dict.fromkeys(["answers", "answers_due", "low_wear", "few_answers", "days"], 0)
    west = {"person": "west", "timezone": "Europe/London"} | figures
    keep_findings(service.store, "compliance", Findings({"compliance": [west]}))

    send_due_mail(service.store, at("01 19:59"))
    assert inbox == []
    send_due_mail(service.store, at("01 20:00"))
    message = inbox[0][1]
    assert (message["Subject"], message["Bcc"]) == ("Grüße Bcc: x@example.org", None)
    assert message.get_content().strip() == "Bitte öffnen Sie Ihren Link."
    assert inbox.taken() == ["silent", "night"]
    with Store(service.study) as restarted:
        send_due_mail(restarted, at("01 21:00"))
        assert inbox.taken() == ["west"]
        send_due_mail(restarted, at("02 21:00"))
        assert inbox.taken() == []
        send_due_mail(restarted, at("04 21:00"))
        assert inbox.taken() == ["silent", "answered", "night", "west"]


def test_the_team_is_told_to_look_until_an_answer_is_handled_and_is_told_nothing_else(mailing, inbox):
    service = mailing(team='"team@example.org"')
    send_due_mail(service.store, at("01 10:00"))
    assert inbox == []
    phq9(service.participant("ada-7731"), [3] * 9)
    for moment in ("01 10:01", "01 10:02", "02 07:00"):
        send_due_mail(service.store, at(moment))
    [(_, message)] = inbox
    assert message["Subject"] == "Alltag: please look now"
    assert message.get_content().split() == [
        *("Something", "needs", "the", "team's", "attention.", "Please", "sign", "in", "at"),
        f"{service.url}/staff",
    ]
    phq9(service.participant("bo"), [1] * 9)
    send_due_mail(service.store, at("02 07:01"))
    send_due_mail(service.store, at("02 08:00"))
    assert inbox.taken() == ["team"] * 3
    staff = service.staff()
    for answer in (1, 2):
        staff.post(f"/staff/item9/{answer}/handled")
    send_due_mail(service.store, at("03 09:00"))
    assert inbox == []
    with service.store.writing() as database:
        database.execute("INSERT INTO jobs (name, ended_s, problem) VALUES ('compliance', 1, 'It failed.')")
    send_due_mail(service.store, at("03 09:01"))
    send_due_mail(service.store, at("03 09:02"))
    assert [message["Subject"] for _, message in inbox] == ["Alltag: please look today"]


def test_a_refused_mail_is_shown_and_tried_again_and_holds_up_no_other(mailing, inbox):
    # On the hour, so that the team's day does not turn before the second try.
    service, now_s = mailing(team='["full@example.org", "team@example.org"]'), time.time() // 3600 * 3600
    inbox.refused, staff = ["full@example.org"], service.staff()
    phq9(service.participant("ada"), [1] * 9)
    send_due_mail(service.store, now_s)
    assert inbox.taken() == ["team"]
    assert "The mail server said: 550 No such &lt;user&gt;" in staff.get("/staff").text
    inbox.refused = []
    send_due_mail(service.store, now_s + 61)
    assert "full" in inbox.taken()
    assert "could not be sent" not in staff.get("/staff").text


def test_a_failed_reminder_waits_and_is_dropped_once_the_person_answers(mailing, inbox):
    service = mailing("ada", "bo")
    inbox.refused = ["ada@example.org", "bo@example.org"]
    send_due_mail(service.store, at("01 20:00"))
    inbox.refused = []
    rate(service.participant("bo"), "2024-03-01T20:00:10+01:00", stress=3)
    send_due_mail(service.store, at("01 20:00:30"))
    assert inbox == []
    send_due_mail(service.store, at("01 20:02"))
    assert inbox.taken() == ["ada"]


def test_nothing_is_sent_in_the_clear_to_a_server_that_does_not_encrypt(mailing, inbox):
    service = mailing(security="starttls", team='"team@example.org"')
    phq9(service.participant("ada"), [1] * 9)
    send_due_mail(service.store)
    assert inbox == []
    assert "STARTTLS extension not supported" in service.staff().get("/staff").text


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_the_password_and_the_mail_go_only_to_a_server_that_is_trusted(start_service, security, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    making = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*making.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    logins = []
    options = {"ssl_context" if security == "tls" else "tls_context": context, "auth_require_tls": False}
    with mail_server(
        authenticator=lambda *given: logins.append(given[-1]) or AuthResult(success=True), **options
    ) as inbox:
        smtp = f'host = "127.0.0.1", port = {inbox.controller.port}, security = "{security}", user = "study"'
        service = start_service(f'{SETTINGS}smtp = {{ {smtp}, sender = "s@example.org", team = "team@example.org" }}')
        phq9(service.participant("ada"), [1] * 9)
        monkeypatch.setenv("DIURNA_SMTP_PASSWORD", "secret")
        send_due_mail(service.store)
        assert (inbox, logins) == ([], [])
        assert "certificate verify failed" in failed_mail(service.store)[0]["problem"]
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        send_due_mail(service.store, time.time() + 61)
        assert (inbox.taken(), logins) == (["team"], [(b"study", b"secret")])
