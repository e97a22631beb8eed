"""`diurna serve`: the checks before the start, the socket, and the work in the background."""

import gc
import signal
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from ipaddress import ip_address

import uvicorn

from diurna.core.errors import DiurnaError
from diurna.core.progress import log
from diurna.core.storage import remove
from diurna.service.app import create_app
from diurna.service.checking import Checker
from diurna.service.enrolment import note_address
from diurna.service.lab.beats import file_waiting_beats
from diurna.service.rights import finish_withdrawals
from diurna.service.store import Store, not_being_served
from diurna.service.survey import left_in_english
from diurna.service.team.jobs import analyse_when_due, read_own_item9
from diurna.service.team.mail import send_due_mail
from diurna.service.web.connections import Connection
from diurna.service.web.guard import log_failure
from diurna.settings.service import asked_ratings, is_loopback
from diurna.study.sources import find_feeds
from diurna.study.study_file import home_folder

# Each runs in a thread of its own: at the start, and then so many seconds after it last ended.
JOBS: list[tuple[Callable[[Store], None], float]] = [
    (finish_withdrawals, 60),
    (file_waiting_beats, 30),
    (read_own_item9, 10),
    (analyse_when_due, 2),
    (send_due_mail, 15),
]
CHECK_UPLOADS_EVERY_S = 1
PAUSE_AFTER_FAILURE_S = 30
SHUTDOWN_WAIT_S = 10


def serve(store: Store, host: str, port: int, prepare: Callable[[], None] = lambda: None) -> None:
    """Run until the process is told to stop. `prepare` is called first, once the address is known."""
    with listening(store, host, port) as (server, listener, url):
        # Uvicorn raises the signal again once it has stopped, which by default would leave the database open.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        prepare()
        # Otherwise the collector would now and then walk all that was imported, and hold up every request meanwhile.
        gc.collect()
        gc.freeze()
        with background_work(store), suppress(KeyboardInterrupt):
            print(f"Serving {store.study} at {url}. Stop with Ctrl+C.", flush=True)
            server.run([listener])


@contextmanager
def listening(store: Store, host: str, port: int) -> Iterator[tuple[uvicorn.Server, socket.socket, str]]:
    """A server that is ready to run, its socket and its address. Port 0 is any free one."""
    _check_settings(store, host)
    with ExitStack() as stack:
        stack.enter_context(not_being_served(store.folder))
        store.refuse_if_replaced()
        for draft in store.incoming.iterdir():
            remove(draft)
        config = _config(store)
        listener = stack.enter_context(_listen(host, port))
        note_address(store, url := url_of(host, listener.getsockname()[:2], is_tls=config.is_ssl))
        yield uvicorn.Server(config), listener, url


def url_of(host: str, bound: tuple[str, int], *, is_tls: bool) -> str:
    """For the `host` that was asked for, and the address and port that it gave. No phone can open "every address"."""
    name = socket.gethostname() if ip_address(bound[0]).is_unspecified else f"[{host}]" if ":" in host else host
    return f"{'https' if is_tls else 'http'}://{name}:{bound[1]}"


@contextmanager
def background_work(store: Store) -> Iterator[None]:
    checker = Checker(store)
    jobs = [(checker.check_waiting, CHECK_UPLOADS_EVERY_S), *((partial(job, store), every_s) for job, every_s in JOBS)]
    threads = [threading.Thread(target=_repeat, args=(*job, store.stopping), daemon=True) for job in jobs]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        store.stopping.set()
        for thread in threads:
            thread.join(SHUTDOWN_WAIT_S)
        checker.reader.stop()


def _repeat(job: Callable[[], None], every_s: float, stopping: threading.Event) -> None:
    while not stopping.is_set():
        try:
            job()
        except Exception as error:
            log_failure("Work in the background", error)
            stopping.wait(PAUSE_AFTER_FAILURE_S)
        stopping.wait(every_s)


def _check_settings(store: Store, host: str) -> None:
    settings, service = store.settings, store.settings.service
    if not (is_loopback(host) or service.tls_certificate or service.proxy):
        raise DiurnaError(
            f"Listening on {host!r} without TLS would show tokens and health data to the network. Under [service] in "
            "study.toml, give `tls_certificate` and `tls_key`, or declare the `proxy` that provides TLS."
        )
    feeds = [] if settings.ratings else find_feeds(store.folder.parent, settings, lenient=True)
    if any(feed.table == "reports" and not feed.received for feed in feeds):
        raise DiurnaError(
            "This study has ratings of its own, and new ones must be on the same scales. Declare each in study.toml, "
            "as in [ratings.stress] with range = [0, 100]."
        )
    if not settings.timezone:
        log.warning("study.toml has no `timezone`. What arrives is kept, but its days need one.")
    if unasked := [name for name in settings.ratings if name not in asked_ratings(settings.ratings)]:
        log.warning("The participants' page asks these ratings only once they have a `range`: %s.", ", ".join(unasked))
    if missing := left_in_english(settings):
        log.warning("Participants will see English until [service] in study.toml has: %s.", ", ".join(missing))


def _config(store: Store) -> uvicorn.Config:
    service, home = store.settings.service, home_folder(store.study)
    certificate, key = (str(home / name) if name else None for name in (service.tls_certificate, service.tls_key))
    config = uvicorn.Config(
        create_app(store),
        http=Connection,
        ws="none",
        lifespan="off",
        access_log=False,  # A file's name can be health data.
        log_config=None,
        log_level="warning",
        server_header=False,
        proxy_headers=bool(service.proxy),
        forwarded_allow_ips=service.proxy,
        ssl_certfile=certificate,
        ssl_keyfile=key,
        timeout_graceful_shutdown=SHUTDOWN_WAIT_S,
    )
    try:
        config.load()
    except (ssl.SSLError, FileNotFoundError) as error:
        raise DiurnaError(f"{certificate} and {key} are no certificate and key in PEM files: {error}.") from None
    return config


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise DiurnaError(f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another.") from None
    # Connections inherit this. Without it, the end of an answer can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
