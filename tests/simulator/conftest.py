import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

KEYS = {"authorization": "Bearer key", "x-goog-api-key": "key", "anthropic-version": "2023-06-01"}


@pytest.fixture
def send(sim):
    """Make a request to a provider and return the unread response."""
    connections = []

    def send(provider, path, body=None, headers=KEYS, timeout=10):
        url = urlsplit(sim.base_url(provider) + path)
        connections.append(HTTPConnection(url.netloc, timeout=timeout))
        data = None if body is None else json.dumps(body)
        connections[-1].request("POST" if data else "GET", f"{url.path}?{url.query}", data, headers)
        return connections[-1].getresponse()

    yield send
    for connection in connections:
        connection.close()


@pytest.fixture
def claude(send):
    """Make an Anthropic call; messages given as plain content alternate between user and assistant."""

    def claude(*contents, timeout=10, **fields):
        messages = [{"role": ("user", "assistant")[n % 2], "content": c} for n, c in enumerate(contents)]
        body = {"model": "claude-sonnet-5", "max_tokens": 4000, "messages": messages} | fields
        return send("CLAUDEAI", "/v1/messages", body, timeout=timeout)

    return claude
