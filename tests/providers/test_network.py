"""The way to a server: TLS, proxies, compression and connections that have closed meanwhile."""

import asyncio
import gzip
import shutil
import ssl
import subprocess
from contextlib import nullcontext
from pathlib import Path

import pytest
from providers.support import custom, document, model, request, serving, sse

from gearshift.errors import ProviderError
from gearshift.providers.client import Stream
from gearshift.providers.network import proxy_for

HELLO = document({"choices": [{"message": {"content": "Hi."}}]})
EVENTS = sse({"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}]}, "[DONE]")


async def ask(providers, stream=None):
    return (await providers.send(model("X:m"), request(), stream or Stream())).text


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    """A private authority's certificate, and a server context for 127.0.0.1 that it has signed."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    folder = tmp_path_factory.mktemp("tls")
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for rest in (
        "-subj /CN=Authority -keyout ca.key -out ca.pem",
        "-subj /CN=Server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        "-subj /CN=Self -keyout self.key -out self.pem -addext subjectAltName=IP:127.0.0.1",
    ):
        subprocess.run(f"{new} {rest}".split(), cwd=folder, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    return str(folder / "ca.pem"), context


async def test_a_private_authority_is_trusted_only_when_it_is_named(connect, authority):
    file, context = authority
    async with serving(lambda _: HELLO, tls=context) as (url, seen):
        with pytest.raises(ProviderError, match="set SSL_CERT_FILE") as caught:
            await ask(connect(providers=custom(url)), stream := Stream())
        assert (caught.value.fault, stream.accepted, seen) == ("invalid", False, [])
        assert await ask(connect({"SSL_CERT_FILE": file}, providers=custom(url))) == "Hi."


@pytest.mark.parametrize(
    ("variable", "trusted"),
    [("REQUESTS_CA_BUNDLE", True), ("CURL_CA_BUNDLE", True), ("AWS_CA_BUNDLE", False)],
)
async def test_other_programs_bundles_are_trusted_where_they_apply(connect, authority, variable, trusted):
    file, context = authority
    async with serving(lambda _: HELLO, tls=context) as (url, seen):
        with nullcontext() if trusted else pytest.raises(ProviderError, match="SSL_CERT_FILE"):
            await ask(connect({variable: file}, providers=custom(url)))
    assert len(seen) == trusted


async def test_a_leftover_bundle_variable_is_harmless(connect, authority, tmp_path):
    env = {"SSL_CERT_FILE": authority[0], "REQUESTS_CA_BUNDLE": str(tmp_path / "gone.pem")}
    async with serving(lambda _: HELLO, tls=authority[1]) as (url, _):
        assert await ask(connect(env, providers=custom(url))) == "Hi."


async def test_a_self_signed_server_is_reached_only_with_its_own_certificate(connect, authority):
    other = Path(authority[0])
    own = {"SSL_CERT_FILE": str(other.with_name("self.pem"))}
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(own["SSL_CERT_FILE"], other.with_name("self.key"))
    async with serving(lambda _: (200, {}, [EVENTS[:9], EVENTS[9:]]), tls=context) as (url, seen):
        for env, host in (
            ({}, "127.0.0.1"),
            ({"SSL_CERT_FILE": str(other)}, "127.0.0.1"),
            (own, "localhost"),
        ):
            with pytest.raises(ProviderError, match="certificate") as caught:
                await ask(connect(env, providers=custom(url.replace("127.0.0.1", host))), stream := Stream())
            assert (caught.value.fault, stream.accepted, seen) == ("invalid", False, [])
        providers = connect(own, providers=custom(url))
        assert [await ask(providers), await ask(providers)] == ["Hi.", "Hi."]


@pytest.mark.parametrize(
    ("url", "exempt", "direct"),
    [
        ("https://api.corp.test/v1", "api.corp.test:443", True),
        ("https://api.corp.test:8443/v1", "other.test, API.corp.test:8443", True),
        ("https://api.corp.test:8443/v1", "api.corp.test:443", False),
        ("https://api.corp.test", ".corp.test", True),
        ("https://api.corp.test", "*.corp.test", True),
        ("https://api.corp.test", "a.test corp.test", True),
        ("https://notcorp.test", "corp.test", False),
        ("http://192.0.2.7:8000", "192.0.2.7:8000", True),
        ("http://192.0.2.7:8000", "192.0.2.0/24", True),
        ("http://192.0.2.7:8000", "192.0.2.70", False),
        ("http://[2001:db8::1]:8000", "2001:db8::1", True),
        ("http://[2001:db8::1]:8000", "[2001:db8::1]:8000", True),
        ("http://[2001:db8::1]:8000", "[2001:db8::1]:9", False),
        ("http://localhost:8000", "", True),
    ],
)
def test_each_form_of_no_proxy(url, exempt, direct):
    chosen = proxy_for(url, {"ALL_PROXY": "proxy.test:3128", "NO_PROXY": exempt})
    assert chosen == (None if direct else "http://proxy.test:3128")


async def test_a_trusted_certificate_for_another_name_is_refused(connect, authority):
    file, context = authority
    async with serving(lambda _: HELLO, tls=context) as (url, seen):
        providers = connect({"SSL_CERT_FILE": file}, providers=custom(url.replace("127.0.0.1", "localhost")))
        with pytest.raises(ProviderError, match="not valid for name"):
            await ask(providers)
    assert seen == []


@pytest.mark.parametrize("content", [None, "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"])
async def test_an_unreadable_certificate_file_is_named(connect, authority, tmp_path, content):
    if content:
        (tmp_path / "ca.pem").write_text(content)
    async with serving(lambda _: HELLO, tls=authority[1]) as (url, _):
        with pytest.raises(ProviderError, match=r"SSL_CERT_FILE.*ca\.pem") as caught:
            await ask(connect({"SSL_CERT_FILE": str(tmp_path / "ca.pem")}, providers=custom(url)))
    assert caught.value.fault == "invalid"


@pytest.mark.parametrize(
    ("exempt", "direct"),
    [
        ({}, False),
        ({"NO_PROXY": "example.invalid"}, False),
        ({"NO_PROXY": "example.invalid, 0.0.0.0"}, True),
        ({"no_proxy": "0.0.0.0/8"}, True),
        ({"NO_PROXY": "*"}, True),
    ],
)
async def test_no_proxy_exempts_the_hosts_that_it_names(connect, exempt, direct):
    async with serving(lambda _: HELLO) as (proxy, proxied), serving(lambda _: HELLO) as (url, seen):
        # This address reaches the same server, and is not one of those that are never proxied.
        await ask(
            connect({"HTTP_PROXY": proxy, **exempt}, providers=custom(url.replace("127.0.0.1", "0.0.0.0")))
        )
    assert (len(seen), len(proxied)) == (direct, not direct)


async def test_a_compressed_stream_is_read(connect):
    packed = gzip.compress(EVENTS)
    answer = (
        200,
        {"Content-Type": "text/event-stream", "Content-Encoding": "gzip"},
        [packed[:20], packed[20:]],
    )
    async with serving(lambda _: answer) as (url, seen):
        assert await ask(connect(providers=custom(url))) == "Hi."
    assert "gzip" in seen[0][2]["accept-encoding"]


async def test_a_connection_that_the_server_has_closed_meanwhile_is_not_used(connect):
    async with serving(lambda _: HELLO, once=True) as (url, seen):
        providers = connect(providers=custom(url))
        for _ in range(3):
            assert await ask(providers) == "Hi."
            await asyncio.sleep(0.1)
    assert [connection for connection, *_ in seen] == [0, 1, 2]


@pytest.mark.parametrize(
    "headers", [{}, {"Content-Type": "text/plain"}, {"Content-Type": "application/json"}]
)
@pytest.mark.parametrize("lead", [b"", b"\n", b": waiting\n\n"])
async def test_a_stream_is_known_by_its_first_bytes_whatever_it_is_called(connect, headers, lead):
    async with serving(lambda _: (200, headers, [lead, EVENTS[:2], EVENTS[2:]])) as (url, _):
        assert await ask(connect(providers=custom(url))) == "Hi."
