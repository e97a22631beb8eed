"""Uvicorn waits for a request's headers without end, so phones that lose their signal would use up the sockets."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol

IDLE_S = 60


class Connection(H11Protocol):
    """It is closed once a whole `IDLE_S` has passed with no request. Unlike httptools, h11 limits the headers' size."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.watch = self.loop.call_later(IDLE_S, self._close_if_idle, None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.watch.cancel()
        super().connection_lost(exc)

    def _close_if_idle(self, last_answered: object) -> None:
        if self.cycle is last_answered:
            self.transport.close()
        else:
            self.watch = self.loop.call_later(IDLE_S, self._close_if_idle, self.cycle.response_complete and self.cycle)
