import pytest
from mcp_client.web_shop import WebShop


@pytest.fixture
def web():
    server = WebShop()
    yield server
    server.stop()
