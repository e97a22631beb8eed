"""Staff accounts and their sessions. There is no account until someone adds one."""

import re
import secrets
import time
from functools import cache
from typing import NamedTuple

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from diurna.core.errors import DiurnaError
from diurna.core.wording import legible
from diurna.service.store import COMMAND_LINE, Change, Store, audit, hash_token

ACCOUNT_NAME = re.compile(r"[\w.@-]{1,64}")
FEWEST_PASSWORD_CHARACTERS = 12
HASHER = PasswordHasher()


class Session(NamedTuple):
    """Someone who is signed in. Their forms and scripts send `csrf` back."""

    name: str
    csrf: str


def account_name(typed: str) -> str:
    return legible(typed).strip().casefold()


def set_password(store: Store, name: str, password: str) -> None:
    """Add the account, or give it a new password and end its sessions."""
    if not ACCOUNT_NAME.fullmatch(name := account_name(name)):
        raise DiurnaError(f"{name[:80]!r} cannot name an account. Use up to 64 letters, digits and - _ . @")
    if len(password) < FEWEST_PASSWORD_CHARACTERS:
        raise DiurnaError(f"A password needs at least {FEWEST_PASSWORD_CHARACTERS} characters.")
    row = name, HASHER.hash(legible(password))
    with store.writing() as database:
        database.execute(
            "INSERT INTO staff (name, password_hash) VALUES (?, ?) "
            "ON CONFLICT DO UPDATE SET password_hash = excluded.password_hash",
            row,
        )
        database.execute("DELETE FROM sessions WHERE staff = ?", [name])
        audit(database, COMMAND_LINE, Change.PASSWORD_SET + name)


def remove_account(store: Store, name: str) -> None:
    with store.writing() as database:
        if not database.execute("DELETE FROM staff WHERE name = ?", [name := account_name(name)]).rowcount:
            raise DiurnaError(f"There is no account {name!r}. 'diurna staff list' names them.")
        audit(database, COMMAND_LINE, Change.ACCOUNT_REMOVED + name)


def sign_in(store: Store, name: str, password: str) -> str | None:
    """A new session's token, or None. An unknown name takes as long as a wrong password."""
    account = store.find("SELECT password_hash FROM staff WHERE name = ?", [name := account_name(name)])
    try:
        HASHER.verify(account[0] if account else _nobodys_hash(), legible(password))
    except VerificationError:
        if account:
            store.audit(name, "failed to sign in")
        return None
    token, now_s = secrets.token_hex(32), time.time()
    row = hash_token(token), name, secrets.token_hex(32), now_s + store.settings.service.limits.session_hours * 3600
    with store.writing() as database:
        database.execute("DELETE FROM sessions WHERE expires_s < ?", [now_s])
        database.execute("INSERT INTO sessions (token_hash, staff, csrf, expires_s) VALUES (?, ?, ?, ?)", row)
        audit(database, name, "signed in")
    return token


def browser_mark(store: Store, name: str) -> str:
    """What a browser keeps to show that it has signed in with the present password. It opens nothing."""
    account = store.find("SELECT password_hash FROM staff WHERE name = ?", [name])
    # The hash has a random salt, so the mark says nothing of the password.
    return hash_token(account[0]) if account else secrets.token_hex(32)


def session_with_token(store: Store, token: str) -> Session | None:
    query = "SELECT staff, csrf FROM sessions WHERE token_hash = ? AND expires_s > ?"
    return Session(*row) if (row := store.find(query, [hash_token(token), time.time()])) else None


def sign_out(store: Store, session: Session) -> None:
    with store.writing() as database:
        database.execute("DELETE FROM sessions WHERE csrf = ?", [session.csrf])
        audit(database, session.name, "signed out")


@cache
def _nobodys_hash() -> str:
    return HASHER.hash(secrets.token_hex(32))
