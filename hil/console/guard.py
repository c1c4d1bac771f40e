"""Lets through only the requests of the page at the printed address. See docs/security.md."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOSTS = ("127.0.0.1", "localhost")  # with any port, so that ssh can forward it
MOST_BYTES = 16_384
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
    "frame-ancestors 'none'; form-action 'none'; base-uri 'none'",
    "Referrer-Policy": "same-origin",  # the address holds the token
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(scope)
        await (PlainTextResponse(refusal, 403) if refusal else self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host, given = headers.get("host", ""), scope["path"].removeprefix("/").partition("/")[0]
        if host.partition(":")[0] not in HOSTS:
            return "Host: the console answers only to a loopback address."
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return "Origin: the console takes no request from another page."
        if not secrets.compare_digest(given.encode(), self._token.encode()):
            return "Open the whole address that hil run printed."
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MOST_BYTES:
            return f"A request must state its length, of at most {MOST_BYTES:,} bytes."
        return None
