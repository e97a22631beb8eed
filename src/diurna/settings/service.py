"""Settings of the service that collects a study. They change no result, and no result or model folder holds them."""

from collections.abc import Mapping
from datetime import time
from difflib import get_close_matches
from ipaddress import ip_address, ip_network
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, FiniteFloat, PositiveInt, StringConstraints, model_validator

from diurna.settings.section import OneOrMore, Section
from diurna.settings.service_labels import LABELS
from diurna.settings.study import RatingSettings

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
MAIL_ADDRESS = r"^[^@\s<>,;]+@[^@\s<>,;]+$"
MailAddress = Annotated[str, StringConstraints(pattern=MAIL_ADDRESS, max_length=254)]
Text = Annotated[str, StringConstraints(strip_whitespace=True)]
Positive = Annotated[FiniteFloat, Field(gt=0)]

# Li & Sano's three sliders, for a study that declares no ratings.
USUAL_RATINGS = {
    "mood": RatingSettings(range=(0, 100), bad="low"),
    "health": RatingSettings(range=(0, 100), bad="low"),
    "stress": RatingSettings(range=(0, 100), bad="high"),
}


def asked_ratings(declared: Mapping[str, RatingSettings]) -> dict[str, RatingSettings]:
    """The ratings that the participants' page asks, each with its range. One with no range can have no slider."""
    return {
        name: rating.model_copy(update={"range": (0.0, 1.0)}) if rating.yes_no else rating
        for name, rating in (declared or USUAL_RATINGS).items()
        if rating.range or rating.yes_no
    }


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_server_url(url: str) -> str:
    """The address without its last slash, if tokens can safely be sent there. Otherwise a ValueError."""
    parts = urlsplit(url)
    is_bare = not (parts.path.strip("/") or parts.query or parts.fragment or parts.username)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or not is_bare:
        raise ValueError('Give a server\'s address with no path, such as "https://study.example.org"')
    if parts.scheme == "http" and not is_loopback(parts.hostname):
        raise ValueError("Use https, since http would show tokens and health data to the network")
    return f"{parts.scheme}://{parts.netloc.lower()}"


def _check_labels(labels: dict[str, str]) -> dict[str, str]:
    for name in labels.keys() - LABELS.keys():
        close = get_close_matches(name, LABELS, n=3)
        raise ValueError(f"There is no label {name!r}. Choose from: {', '.join(close or LABELS)}")
    return labels


class QuestionSettings(Section):
    """A `[service.questions.<name>]` table. The slider's range is that of `[ratings.<name>]`."""

    text: Text = ""
    """The question. Unset, it is the rating's name."""
    low: Text = ""
    """The label at the slider's low end. Unset, it is the lowest answer."""
    high: Text = ""
    """The label at its high end."""
    step: Positive = 1
    """The slider's step."""


class ScheduleSettings(Section):
    """The `[service.schedule]` table. Times are on the person's own clock."""

    weekdays: list[Weekday] = Field(default=["mon", "tue", "wed", "thu", "fri", "sat", "sun"])
    """The days on which ratings are asked."""
    ratings_from: time = time(0)
    """When the page begins to ask the day's ratings."""
    remind_at: time = time(20)
    """When those who have not answered are reminded, if there is a mail server."""
    phq9_every_days: int | None = Field(None, ge=1, le=3650)
    """The days from one PHQ-9 to the next. Unset, the page does not ask it. It needs a `help_text`."""
    nightly_at: time = time(3)
    """When the model is applied, on the study's clock."""


class TargetSettings(Section):
    """The `[service.targets]` table: what the study hopes for from each person."""

    wear_hours: float = Field(10, gt=0, le=24)
    """The hours of wear a day."""
    answer_rate: float = Field(0.8, ge=0, le=1)
    """The share of scheduled days with ratings."""
    upload_every_days: Positive = 3
    """The days between uploads."""
    watch_storage_days: Positive = 5
    """The days that the watch holds before it overwrites the oldest."""
    over_days: int = Field(14, ge=1, le=3650)
    """The latest days over which wear and answers are counted."""

    @property
    def sync_after_days(self) -> float:
        """Someone must sync once an upload is due, and in any case in time to keep what the watch holds."""
        return min(self.upload_every_days, max(self.watch_storage_days - 1, self.watch_storage_days / 2))


class MailSettings(Section):
    """The `[service.smtp]` table. The password is read from the environment variable `DIURNA_SMTP_PASSWORD`."""

    host: str | None = None
    """The mail server. Unset, no mail is sent."""
    port: int = Field(587, ge=1, le=65535)
    """Its port."""
    security: Literal["starttls", "tls", "none"] = "starttls"
    """How the connection is encrypted. "none" is only for a server on this machine."""
    user: str | None = None
    """The name to sign in with, if the server needs one."""
    sender: MailAddress | None = None
    """The address that mail comes from."""
    team: Annotated[list[MailAddress], OneOrMore] = Field(default=[])
    """The addresses that are told when the team should look."""

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if self.host and not self.sender:
            raise ValueError("Give the `sender` of the mail")
        if self.host and self.security == "none" and not is_loopback(self.host):
            raise ValueError('A mail server on another machine needs security = "starttls" or "tls"')
        return self


class LimitSettings(Section):
    """The `[service.limits]` table. A megabyte is a million bytes."""

    file_mb: Positive = 1000
    """The largest file."""
    beats_mb: Positive = Field(16, le=64)
    """The largest request with bursts. Three days of them take about 0.5."""
    person_mb: Positive = 20_000
    """All of one person's files and bursts."""
    requests_per_minute: PositiveInt = 1200
    """The requests with one token or one sign-in."""
    wrong_tokens_per_minute: PositiveInt = 300
    """The requests with a wrong token from one address. Right tokens from there still work."""
    failed_sign_ins: PositiveInt = 5
    """The failed sign-ins to one account from one address in 15 minutes. Each may have four times as many in all."""
    session_hours: Positive = 12
    """How long a staff sign-in lasts."""
    reading_s: Positive = 300
    """The processor time for reading one uploaded file. One that needs more is set aside."""
    reading_mb: Positive = 2000
    """The memory of the process that reads it, and that which its days would take in a command."""
    file_channels: PositiveInt = 50
    """The channels in one file. Each adds columns to everyone's tables."""


class ServiceSettings(Section):
    """The `[service]` table."""

    title: Text = "Study"
    """The study's name, on every page."""
    language: str = Field("en", pattern=r"^[a-zA-Z]{2,3}(-[a-zA-Z0-9]{2,8})*$")
    """The language of the participants' pages, as a tag such as "de" or "zh-Hans"."""
    consent: Text = ""
    """The text that participants agree to before their first question. An empty line starts a paragraph."""
    help_text: Text = ""
    """Where to get help. It is shown at once after an answer above zero to PHQ-9 item 9."""
    labels: Annotated[dict[str, Text], AfterValidator(_check_labels)] = Field(default={})
    """Your own words for any label of the participants' pages, the PHQ-9 included, as in `{ send = "Senden" }`."""
    show_forecast: bool = False
    """Participants see their own forecast. They never see a screening probability. It needs a `model`."""
    model: str | None = None
    """The model folder for nightly forecasts, screening and alerts. A relative path starts from study.toml."""
    public_url: Annotated[str, AfterValidator(check_server_url)] | None = None
    """The address at which participants reach the service. Their links start with it."""
    proxy: Annotated[list[Annotated[str, AfterValidator(lambda given: str(ip_network(given)))]], OneOrMore] = Field([])
    """The addresses or networks of a reverse proxy that provides TLS. Only its `X-Forwarded-` headers are believed."""
    tls_certificate: str | None = None
    """The PEM file of the certificate chain, if the service provides TLS itself."""
    tls_key: str | None = None
    """The PEM file of its key."""
    questions: dict[str, QuestionSettings] = Field(default={})
    """The wording of each rating."""
    schedule: ScheduleSettings = ScheduleSettings()
    targets: TargetSettings = TargetSettings()
    smtp: MailSettings = MailSettings()
    limits: LimitSettings = LimitSettings()

    @property
    def all_labels(self) -> dict[str, str]:
        return LABELS | self.labels

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if self.schedule.phq9_every_days and not self.help_text:
            raise ValueError("A study that asks the PHQ-9 must have a `help_text`, which says where to get help")
        if self.show_forecast and not self.model:
            raise ValueError("`show_forecast` needs a `model`")
        if bool(self.tls_certificate) != bool(self.tls_key):
            raise ValueError("Give both `tls_certificate` and `tls_key`")
        if self.proxy and not (self.public_url or "").startswith("https:"):
            raise ValueError("With a `proxy`, give the `public_url` at which it offers https")
        return self
