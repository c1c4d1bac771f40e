"""The HTTP endpoints that the console's page calls."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from plotly.offline import get_plotlyjs
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from fcs.errors import InputError
from fcs.laws.retuning import is_numeric
from fcs.tables import convert
from hil.console import forms, series
from hil.live.flight import EndedError, Flight
from plant_server.flight import requests
from plant_server.flight.requests import Status
from plant_server.record.events import Notice
from plant_server.verdict import wording

FRESH_S = 0.15  # the status is cached for this long, however many pages are open
MOST_EVENTS = 500  # in one answer
REPORT_POLICY = "sandbox allow-scripts allow-downloads; frame-ancestors 'none'"  # its scripts are inline


class Console:
    def __init__(self, flight: Flight, folder: Path, events: Sequence[Notice]) -> None:
        """`events` grows as the flight goes on."""
        self.report: Path | None = None
        self.asked_at = float("-inf")
        self._flight, self._folder, self._events = flight, folder, events
        self._status: Status | None = None
        self._fresh_until = 0.0

    def app(self, token: str) -> Starlette:
        routes = [
            Route("/state", self._state),
            Route("/forms", lambda request: _json(forms.all_forms())),
            Route("/signals", lambda request: _json(series.titles(self._folder))),
            Route("/series", self._series),
            Route("/do", self._do, methods=["POST"]),
            Route("/report", self._report),
            Route("/plotly.js", lambda request: Response(get_plotlyjs(), media_type="text/javascript")),
            Mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True)),
        ]
        handlers: dict[Any, Any] = {InputError: _refusal, msgspec.MsgspecError: _refusal}
        return Starlette(routes=[Mount(f"/{token}", routes=routes)], exception_handlers=handlers)

    def _state(self, request: Request) -> Response:
        self.asked_at = time.monotonic()
        first = max(0, msgspec.convert(request.query_params.get("events", 0), int, strict=False))
        events = [
            wording.notice_text(event) or event.kind for event in self._events[first : first + MOST_EVENTS]
        ]
        try:
            if self._status is None or self.asked_at > self._fresh_until:
                self._fresh_until = self.asked_at + FRESH_S
                self._status = self._flight.look()
            if not self._flight.ended:
                return _json({"folder": self._folder.name, "events": events, "status": self._status})
        except EndedError:
            pass
        summary = self._flight.wait().record.summary
        ending = {
            "summary": summary,
            "requirements": wording.requirements(summary),
            "report": bool(self.report),
        }
        return _json({"folder": self._folder.name, "events": events, "ending": ending})

    def _series(self, request: Request) -> Response:
        query = msgspec.convert(dict(request.query_params), series.Query, strict=False)
        return _json(series.read(self._folder, query))

    async def _do(self, request: Request) -> Response:
        control: Any = requests.Control
        wanted = convert(msgspec.json.decode(await request.body()), control, "")
        if isinstance(wanted, requests.Tune) and not all(map(is_numeric, wanted.values.values())):
            raise InputError(
                "tune: the console sets only numbers and switches, since a text could name a file"
            )
        try:
            result = await run_in_threadpool(self._flight.ask, wanted)
        except EndedError:
            if not isinstance(wanted, requests.Stop | requests.Step):
                raise
            result = None
        self._fresh_until = 0.0
        return _json({"result": result})

    def _report(self, request: Request) -> Response:
        if not self.report:
            raise InputError("the report is written when the flight ends")
        return FileResponse(self.report, headers={"Content-Security-Policy": REPORT_POLICY})


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def _refusal(request: Request, error: Exception) -> Response:
    return _json({"refusal": str(error)}, 400)
