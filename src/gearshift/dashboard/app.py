"""The dashboard's HTTP routes: its files, its words and its data."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from gearshift.dashboard.selection import Selection, parse_choice, wrong_fields
from gearshift.dashboard.sources import Source
from gearshift.dashboard.words import words
from gearshift.errors import GearshiftError
from gearshift.events import to_json
from gearshift.text import printable

_POLL_SECONDS = 0.2
_WAIT_SECONDS = 25


def build_app(source: Source, stopping: Callable[[], bool]) -> Starlette:
    """The app. `data?after=VERSION` answers once there is a newer version, or with 204 after a while."""

    one_at_a_time = asyncio.Lock()

    async def answer(request: Request, version: str, selection: Selection) -> Response:
        async with one_at_a_time:
            if await request.is_disconnected():  # the viewer typed or clicked on while this one waited
                return Response(status_code=204)
            return _json({"version": version, **await asyncio.to_thread(source.view, selection)})

    async def data(request: Request) -> Response:
        if wrong := wrong_fields(request.query_params):
            return _json({"wrong": wrong}, 400)
        selection = parse_choice(request.query_params)
        deadline = time.monotonic() + _WAIT_SECONDS
        try:
            while True:
                version = source.version()  # read first, so that a change during the view is never missed
                if version != request.query_params.get("after"):
                    return await answer(request, version, selection)
                await asyncio.sleep(_POLL_SECONDS)
                if stopping() or time.monotonic() > deadline or await request.is_disconnected():
                    return Response(status_code=204)
        except GearshiftError as error:
            return _json({"error": str(error)}, 503)

    async def all_words(_request: Request) -> Response:
        return _json(words())

    files = StaticFiles(directory=Path(__file__).with_name("static"), html=True, follow_symlink=True)
    return Starlette(routes=[Route("/data", data), Route("/words", all_words), Mount("/", files)])


def _json(value: object, status: int = 200) -> Response:
    """A JSON response, without the control characters with which a name could reverse the text around it."""
    return Response(printable(to_json(value)), status, media_type="application/json")
