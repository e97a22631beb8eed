import json
import shutil
import ssl
import subprocess

import httpx
import pytest
from typer.testing import CliRunner

import diurna
from diurna.cli import app
from diurna.service import client, server
from diurna.settings import make_settings
from tests.readers.device_files import WRITERS, ZONE
from tests.service.running import PASSWORD, SETTINGS, rate


def command(*arguments, typed=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input=typed, catch_exceptions=False).output


def test_people_and_staff_are_managed_while_the_service_runs(service):
    links = json.loads(command("enrol", service.study, "ada", "bob", "--json"))
    ada, bob = (service.client(own["token"]) for own in links.values())
    assert rate(ada, stress=1).is_success
    command("enrol", service.study, "ada", "--revoke"), command("withdraw", service.study, "bob", typed="y\n")
    assert (rate(ada, stress=1).status_code, rate(bob, stress=1).status_code) == (401, 401)
    token = command("enrol", service.study, "ada", "--reissue").strip().partition("#token=")[2]
    assert rate(service.client(token), stress=1).is_success
    command("staff", "add", service.study, "nurse", typed=f"{PASSWORD}\n")
    assert command("staff", "list", service.study) == "nurse\n"
    assert ada.post("/staff/sign-in", data={"name": "nurse", "password": PASSWORD}).status_code == 303


def test_links_that_were_made_for_another_address_are_pointed_out(start_service, tmp_path, caplog):
    (study := tmp_path / "study").mkdir()
    (study / "study.toml").write_text(SETTINGS)
    assert ("127.0.0.1:8000/#" in command("enrol", study, "ada"), "assume port 8000" in caplog.text) == (True, True)
    service = start_service(study=study)
    assert f"start with http://127.0.0.1:8000, and work only with {service.url} " in caplog.text
    caplog.clear()
    assert (f"{service.url}/#" in command("enrol", study, "bob"), caplog.text) == (True, "")


def test_a_database_that_fails_under_a_command_gives_a_cure(service):
    with service.store.writing() as database:
        database.execute("DROP TABLE audit")
    with pytest.raises(diurna.DiurnaError, match="restore a backup"):
        command("enrol", service.study, "ada")


def test_upload_resumes_and_every_format_reads_as_it_did_in_its_folder(start_service, tmp_path, monkeypatch):
    service, folder = start_service(f'timezone = "{ZONE}"'), tmp_path / "export"
    for number, writer in enumerate(WRITERS):
        (folder / str(number)).mkdir(parents=True)
        writer().write(folder / str(number))
    service.participant("ada")
    link, request, calls = service.links["ada"]["link"], client._request, []

    def cut_off(*arguments):
        calls.append(arguments)
        if len(calls) == 5:
            raise diurna.DiurnaError("cut off")
        return request(*arguments)

    monkeypatch.setattr(client, "_request", cut_off)
    with pytest.raises(diurna.DiurnaError, match="cut off"):
        command("upload", folder, "--link", link)
    assert "had 3 already" in command("upload", folder, "--link", link)
    assert "Sent 0 files" in command("upload", folder, "--link", link)
    for own in folder.iterdir():
        arrived = service.store.folder_of(1) / "export" / own.name
        assert diurna.read(arrived, ZONE).to_frame().equals(diurna.read(own, ZONE).to_frame())
    with pytest.raises(diurna.DiurnaError, match="wrong or revoked"):
        command("upload", folder, "--link", link + "0")


@pytest.mark.parametrize(
    ("host", "address", "name"),
    [
        *((host, "0.0.0.0", "lab-pc") for host in ("0.0.0.0", "0", "")),
        *((host, "::", "lab-pc") for host in ("::", "::0")),
        ("::1", "::1", "[::1]"),
        ("localhost", "127.0.0.1", "localhost"),
    ],
)
def test_links_name_the_machine_in_place_of_every_address(monkeypatch, host, address, name):
    monkeypatch.setattr(server.socket, "gethostname", lambda: "lab-pc")
    assert server.url_of(host, (address, 8443), is_tls=True) == f"https://{name}:8443"


def test_it_refuses_to_listen_beyond_loopback_or_twice(service):
    with pytest.raises(diurna.DiurnaError, match="without TLS"):
        command("serve", service.study, "--host", "0.0.0.0")
    with pytest.raises(diurna.DiurnaError, match="being served already"):
        command("serve", service.study, "--port", 0)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_it_serves_tls(start_service, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    making = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*making.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    service = start_service(f'{SETTINGS}tls_certificate = "../certificate.pem"\ntls_key = "../key.pem"')
    trusted = ssl.create_default_context(cafile=certificate)
    answer = httpx.get(f"{service.url}/health", verify=trusted, trust_env=False, timeout=60)
    assert (answer.url.scheme, "strict-transport-security" in answer.headers) == ("https", True)


def test_a_declared_proxy_is_believed(start_service, no_refills):
    limits = "[service.limits]\nwrong_tokens_per_minute = 1"
    service = start_service(f'{SETTINGS}proxy = "127.0.0.1"\npublic_url = "https://study.example/"\n{limits}')
    wrong = service.client("wrong")
    codes = [
        wrong.get("/api/v1/recordings", headers={"X-Forwarded-For": f"192.0.2.{n}"}).status_code for n in (1, 2, 1)
    ]
    service.participant("ada")
    assert (codes, service.links["ada"]["link"][:29]) == ([401, 401, 429], "https://study.example/#token=")


@pytest.mark.parametrize(
    ("settings", "cure"),
    [
        ({"schedule": {"phq9_every_days": 14}, "help_text": " "}, "must have a `help_text`"),
        ({"labels": {"sned": "Senden"}}, "Choose from: send"),
        ({"questions": {"pain": {"text": "How bad?"}}}, r"\[ratings.pain\]"),
        ({"public_url": "http://study.example"}, "Use https"),
        ({"public_url": "https://study.example/diurna"}, "no path"),
        ({"proxy": "127.0.0.1"}, "public_url"),
        ({"tls_key": "key.pem"}, "both"),
        ({"show_forecast": True}, "needs a `model`"),
        ({"smtp": {"host": "mail.example", "sender": "a@study.example", "security": "none"}}, "starttls"),
    ],
)
def test_unsafe_or_incomplete_settings_are_refused(settings, cure):
    with pytest.raises(diurna.DiurnaError, match=cure):
        make_settings({"service": settings})
