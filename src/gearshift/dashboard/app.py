"""The dashboard's routes: its files, its words, and its data, for which a request can wait."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from gearshift.dashboard.overview import Overview
from gearshift.dashboard.view import Choice, view
from gearshift.dashboard.words import words
from gearshift.errors import StoreError
from gearshift.events import to_json
from gearshift.metering.ledger import day_of
from gearshift.text import printable

_LOOK_SECONDS = 0.2
_WAIT_SECONDS = 25


def build_app(overview: Overview, stopping: Callable[[], bool]) -> Starlette:
    """The app. `data?after=VERSION` answers once there is a newer version, or with 204 after a while."""

    async def data(request: Request) -> Response:
        try:
            choice = msgspec.convert(dict(request.query_params), Choice, strict=False)
        except msgspec.ValidationError as error:
            return _json({"error": str(error)}, 400)
        deadline = time.monotonic() + _WAIT_SECONDS
        try:
            while True:
                # Read before the data, so that a change in between is sent twice and never missed.
                held = overview.open_sessions()
                version = f"{overview.version()}.{hash(held):x}.{day_of(time.time())}"
                if version != request.query_params.get("after"):
                    return _json({"version": version, **view(overview, held, choice)})
                await asyncio.sleep(_LOOK_SECONDS)
                if stopping() or time.monotonic() > deadline or await request.is_disconnected():
                    return Response(status_code=204)
        except StoreError as error:
            return _json({"error": str(error)}, 503)

    async def all_words(_request: Request) -> Response:
        return _json(words())

    files = StaticFiles(directory=Path(__file__).with_name("static"), html=True, follow_symlink=True)
    return Starlette(routes=[Route("/data", data), Route("/words", all_words), Mount("/", files)])


def _json(value: object, status: int = 200) -> Response:
    """`printable` takes out the marks with which a name could reverse the text around it."""
    return Response(printable(to_json(value)), status, media_type="application/json")
