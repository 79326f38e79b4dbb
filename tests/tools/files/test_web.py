import gzip
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gearshift.tools.read import web

HTML = {"Content-Type": "text/html"}


@pytest.fixture
def site():
    """A server on loopback. `pages` has each path's status, headers and body, which may come in pieces."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append((self.path, dict(self.headers)))
            status, headers, body = server.pages.get(self.path, (404, {}, b""))
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            with suppress(OSError):
                self.wfile.writelines([body] if isinstance(body, bytes) else body)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.requests, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def b(toolbench):
    return toolbench(allow=["web(127.0.0.1*)"])


async def test_a_page_is_markdown_without_its_scripts_and_styles(b, site):
    page = """<meta charset="iso-8859-1"><style>p{margin:0}</style><script>track()</script><nav>Menu</nav>
        <h1>Poda</h1><p>Use <a href="/b">my_saw</a> à mão.</p><img alt="Tree" src="data:image/png;base64,AAAA">
        <pre>a * b</pre>"""
    site.pages["/"] = 200, HTML | {"Content-Encoding": "gzip"}, gzip.compress(page.encode("latin-1"))
    text = await b.ok("read", path=site.url)
    assert text.split() == [
        "#",
        "Poda",
        "Use",
        "[my_saw](/b)",
        "à",
        "mão.",
        "![Tree]()",
        "```",
        "a",
        "*",
        "b",
        "```",
    ]


async def test_nothing_is_fetched_before_it_is_approved(toolbench, site):
    assert "approval" in await toolbench().fails("read", path=site.url)
    assert site.requests == []


async def test_a_redirect_asks_again_only_when_it_leaves_the_host(toolbench, site):
    other = f"http://localhost:{site.server_port}/c"
    site.pages = {
        "/a": (302, {"Location": "b", "Set-Cookie": "id=1"}, b""),
        "/b": (301, {"Location": other}, b""),
        "/c": (200, {}, b"plain <b>"),
    }
    b = toolbench(answers=["once", "no", "once", "once"])
    assert "declined" in await b.fails("read", path=f"{site.url}/a")
    assert [path for path, _headers in site.requests] == ["/a", "/b"]
    assert await b.ok("read", path=f"{site.url}/a") == f"[Redirected to {other}]\nplain <b>"
    sent = {name.lower() for _path, headers in site.requests for name in headers}
    assert sent == {"host", "connection", "user-agent", "accept", "accept-encoding"}


async def test_typescript_that_is_served_as_video_is_read(b, site):
    site.pages["/a.ts"] = 200, {"Content-Type": "video/mp2t"}, b"let a: number"
    assert await b.ok("read", path=f"{site.url}/a.ts") == "let a: number"


async def test_no_key_or_login_is_sent(b, site):
    assert "a key" in await b.fails("read", path=f"{site.url}/?key={b.key}")
    assert "a login" in await b.fails("read", path=site.url.replace("//", "//me:secret@"))
    assert site.requests == []


async def test_other_hosts_are_reached_through_the_proxy(toolbench, site):
    site.pages["http://docs.example.invalid/a"] = 200, {}, b"by proxy"
    b = toolbench(yes=True, env={"HTTP_PROXY": site.url})
    assert await b.ok("read", path="http://docs.example.invalid/a") == "by proxy"


@pytest.mark.parametrize(
    ("page", "told"),
    [
        ((404, {}, b""), "404 Not Found"),
        ((302, {"Location": "/"}, b""), "more than 10 times"),
        ((302, {"Location": "file:///notes.txt"}, b""), "not a valid http"),
        ((200, {"Content-Type": "application/pdf"}, b"%PDF"), "binary (application/pdf)"),
        ((200, {}, iter(lambda: bytes(9000), None)), "binary"),
        ((200, {"Content-Encoding": "gzip"}, b"not gzip"), "Cannot fetch"),
    ],
)
async def test_what_cannot_be_shown_gets_a_clear_answer(b, site, page, told):
    site.pages["/"] = page
    assert told in await b.fails("read", path=site.url)


async def test_a_page_without_end_gives_its_start(b, site):
    site.pages["/"] = 200, HTML, iter(lambda: b"<p>" + b"word " * 2000 + b"</p>", None)
    text = await b.ok("read", path=site.url)
    assert text.startswith("[The page is too large")
    assert "read on at offset" in text


async def test_a_slow_page_is_given_up(b, site, monkeypatch):
    monkeypatch.setattr(web, "SECONDS", 0.2)
    over = threading.Event()
    site.pages["/"] = 200, HTML, iter(lambda: None if over.wait(0.05) else b"a", None)
    assert "did not finish" in await b.fails("read", path=site.url)
    over.set()


async def test_tags_that_are_never_closed_still_give_their_text(b, site):
    site.pages["/"] = 200, HTML, b"<div>" * 1500 + b"deep"
    assert await b.ok("read", path=site.url) == "deep"


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<ul><li>a<ul><li><p>b<li>c</ul><li>d</ul>", "- a\n  - b\n  - c\n- d"),
        (
            "<table><thead><tr><th>a<th>b<tbody><tr><td>1<td>2<tr><td>3<td>4</table>",
            "| a | b |\n| --- | --- |\n| 1 | 2 |\n| 3 | 4 |",
        ),
        ("<h1>Top</h1>" + "<p>a" * 1000, "# Top" + "\n\na" * 1000),
    ],
    ids=["list", "table", "paragraphs"],
)
async def test_a_minified_page_without_end_tags_keeps_its_shape(b, site, page, expected):
    site.pages["/"] = 200, HTML, page.encode()
    assert await b.ok("read", path=site.url) == expected


@pytest.mark.parametrize(
    ("charset", "encoding"), [("", "utf-16"), ("; charset=hex", "utf-8"), ("; charset=latin-1", "latin-1")]
)
async def test_text_is_decoded_whatever_its_charset_says(b, site, charset, encoding):
    site.pages["/"] = 200, {"Content-Type": f"text/plain{charset}"}, "maçã".encode(encoding)
    assert await b.ok("read", path=site.url) == "maçã"
