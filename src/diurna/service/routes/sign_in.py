"""Signing staff in and out."""

import secrets
from collections.abc import Hashable
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Form, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from diurna.core.wording import legible
from diurna.service import accounts
from diurna.service.store import hash_token
from diurna.service.web.access import SESSION_COOKIE, SIGN_IN_PAGE, SignedIn, TheStore, address_of, rates_of
from diurna.service.web.pages import page
from diurna.service.web.rates import Rate

KNOWN_FOR_S = 365 * 86_400
router = APIRouter(include_in_schema=False)


@router.get(SIGN_IN_PAGE)
async def sign_in_page(request: Request) -> Response:
    return page(request, "sign_in.html", problem="")


@router.post(SIGN_IN_PAGE)
async def sign_in(
    request: Request, store: TheStore, name: Annotated[str, Form()] = "", password: Annotated[str, Form()] = ""
) -> Response:
    rates, account = rates_of(request), accounts.account_name(name)[:100]
    address, cookie = address_of(request), f"diurna_known_{hash_token(account)[:12]}"
    mark = accounts.browser_mark(store, account)
    charges: list[tuple[Rate, Hashable]] = [(rates.sign_ins, account)]
    # A browser that has signed in before is counted apart, so that no stranger's failures can lock it out.
    if not secrets.compare_digest(legible(request.cookies.get(cookie, "")).encode(), mark.encode()):
        charges = [(rates.sign_ins, (account, address)), (rates.sign_ins_by_address, address)]
        charges.append((rates.sign_ins_by_account, account))
    try:
        # Counted before the password is checked, so that guesses sent all at once are limited too.
        for rate, key in charges:
            rate.spend(key)
    except HTTPException as refusal:
        response: Response = page(request, "sign_in.html", refusal.status_code, problem=refusal.detail)
        response.headers.update(refusal.headers or {})
        return response
    token = await to_thread.run_sync(accounts.sign_in, store, account, password, limiter=request.app.state.hashing)
    if not token:
        return page(request, "sign_in.html", 401, problem="The name or the password is wrong.")
    for rate, key in charges:
        rate.refund(key)
    response = RedirectResponse("/staff", 303)
    is_secure = request.scope["scheme"] == "https" or bool(store.settings.service.proxy)
    response.set_cookie(SESSION_COOKIE, token, httponly=True, samesite="strict", secure=is_secure)
    response.set_cookie(
        cookie, mark, KNOWN_FOR_S, path=SIGN_IN_PAGE, httponly=True, samesite="strict", secure=is_secure
    )
    return response


@router.post("/staff/sign-out")
def sign_out(store: TheStore, session: SignedIn) -> Response:
    accounts.sign_out(store, session)
    response = RedirectResponse(SIGN_IN_PAGE, 303)
    response.delete_cookie(SESSION_COOKIE)
    return response
