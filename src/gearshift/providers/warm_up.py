"""Gets the TLS library ready on another core, while the command is still importing its modules.

Before its first handshake in a process, the library seeds its random numbers from the jitter of the CPU,
which takes a quarter as long as all the rest of start-up. It has no call that only does that. So a handshake
is begun with a socket of this process's own, which never answers. Nothing leaves the machine.
"""

import atexit
import socket
import threading
from contextlib import suppress
from datetime import timedelta

from pyreqwest.client import SyncClientBuilder

from gearshift.settings.schema import Settings

_PATIENCE = timedelta(seconds=1)  # giving up imports the library's errors, which can wait


def warm_up_tls(settings: Settings) -> None:
    """Begin the seeding, unless the settings name a provider that speaks plain HTTP, as local servers do."""
    urls = [provider.base_url or "" for provider in settings.providers.values()]
    urls += [value for name, value in settings.env.items() if name.endswith("_BASE_URL")]
    if any(url.startswith("http://") for url in urls):
        return
    try:
        listener = socket.create_server(("127.0.0.1", 0))
    except OSError:
        return
    url = f"https://127.0.0.1:{listener.getsockname()[1]}"

    def begin_handshake() -> None:
        builder = SyncClientBuilder().no_proxy().timeout(_PATIENCE)
        # Checking no certificate spares this client loading the roots. It never gets as far as a request.
        with suppress(Exception), listener, builder.danger_accept_invalid_certs(True).build() as client:
            client.get(url).build().send()

    thread = threading.Thread(target=begin_handshake, daemon=True)
    thread.start()

    @atexit.register
    def give_up() -> None:
        listener.close()
        thread.join()
