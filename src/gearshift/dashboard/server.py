"""Serves the dashboard from a background thread."""

import os
import socket
import sys
import threading
import webbrowser
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Self

import uvicorn

from gearshift.dashboard.app import build_app
from gearshift.dashboard.guard import Guard
from gearshift.dashboard.sources import LocalSource, TeamSource
from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.metering.ledgers.base import Reports
from gearshift.settings.schema import Paths

_HOST = "127.0.0.1"


class Dashboard:
    """The page, served on loopback until the `with` block ends. Port 0 takes any free port.

    It shows the store under `paths` or, if `team` is given, the spend in that ledger.
    """

    url: str
    """The page's address. It holds the token, so whoever has it can see the page."""

    def __init__(self, paths: Paths, port: int = 0, *, team: Reports | None = None) -> None:
        self._paths, self._port, self._team = paths, port, team

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            listener = stack.enter_context(_listen(self._port))
            source = TeamSource(self._team) if self._team else LocalSource(self._paths.data)
            self._guard = Guard(build_app(source, lambda: server.should_exit))
            config = uvicorn.Config(
                self._guard,
                loop="asyncio",
                ws="none",
                lifespan="off",
                log_config=None,
                log_level="error",
                access_log=False,  # each path holds the token
                proxy_headers=False,
                server_header=False,
                timeout_graceful_shutdown=1,
            )
            server: uvicorn.Server = uvicorn.Server(config)
            thread = threading.Thread(target=server.run, args=([listener],), name="dashboard", daemon=True)
            self._origin = f"http://{_HOST}:{listener.getsockname()[1]}"
            self.url = f"{self._origin}/{self._guard.token}/"
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._stack.close()

    def open_browser(self, env: Mapping[str, str]) -> None:
        """Show the page in the user's browser, if there is a screen for one. It does not wait.

        Other users can read a browser's command line, so it is given a link that works only once.
        """
        if sys.platform == "darwin" or any(map(env.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
            link = f"{self._origin}/{self._guard.ticket()}"
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        message = _("Cannot serve the dashboard on port {port}: {cause}. Choose another with --port.")
        raise UsageError(message.format(port=port, cause=os.strerror(error.errno or 0))) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
