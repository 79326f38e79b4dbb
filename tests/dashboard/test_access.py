import json
import logging
import re
import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import gearshift.dashboard
from gearshift.dashboard.server import Dashboard


def test_the_page_is_on_loopback_behind_a_token_of_its_own(dash):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[\w-]{32}/", dash.url)
    assert "<title>Gearshift</title>" in dash.get().text
    assert dash.get(dash.address.path.rstrip("/")).headers["Location"] == dash.address.path
    with Dashboard(dash.paths) as other:
        assert dash.get(urlsplit(other.url).path).status == 403


def test_nothing_is_served_without_the_whole_token(dash):
    token = dash.address.path.strip("/")
    for path in (
        "/",
        "/data",
        "/main.js",
        f"/{token[:-1]}/",
        f"/{token}x/data",
        f"/x/{token}/",
        "/%C3%A9%FF/",
    ):
        response = dash.get(path)
        assert response.status == 403, path
        assert "gearshift dash" in response.text
        assert token not in response.text + str(response.headers)


def test_only_a_loopback_name_is_answered_whatever_its_port(dash):
    for host in ("localhost:9", "LOCALHOST", "127.0.0.1:8000"):
        assert dash.get("data", Host=host).status == 200, host
    for host in (
        "",
        "rebound.test",
        "localhost.rebound.test",
        "127.0.0.1.rebound.test:80",
        "localhost:1@x.test",
    ):
        assert dash.get("data", Host=host).status == 403, host


def test_only_get_is_answered(dash):
    for method in ("POST", "PUT", "DELETE", "OPTIONS", "HEAD"):
        response = dash.get("data", method)
        assert (response.status, response.headers["Allow"]) == (405, "GET")


def test_no_file_outside_the_page_is_served(dash):
    for path in ("../server.py", "%2e%2e/server.py", "vendor/../../server.py", "%2Fserver.py", "a%00b"):
        assert dash.get(path).status == 404, path


def test_every_answer_forbids_other_origins_referrers_and_caching(dash):
    for path in ("", "data", "main.js", "missing", "/"):
        headers = dash.get(path).headers
        policy = headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert (headers["Referrer-Policy"], headers["Cache-Control"]) == ("no-referrer", "no-store")
        assert not {"Set-Cookie", "Access-Control-Allow-Origin"} & {name.title() for name in headers}


def test_the_token_is_never_logged(dash, caplog, capfd):
    with caplog.at_level(logging.DEBUG):
        for path in ("", "data", "missing", "data?period=never"):
            dash.get(path)
    assert dash.address.path.strip("/") not in caplog.text + "".join(capfd.readouterr())


def test_a_wrong_choice_is_named(dash):
    for query, field in (
        ("period=never", "period"),
        ("task=0", "task"),
        ("task=x", "task"),
        (f"page={10**30}", "page"),
    ):
        response = dash.get(f"data?{query}")
        assert response.status == 400
        assert field in response.text
    assert dash.data(session="' OR 1 --", task=10**9)["chosen"] is None


def test_a_failing_store_is_reported_to_the_page(dash):
    with closing(sqlite3.connect(dash.paths.data / "gearshift.db")) as db:
        db.execute("DROP TABLE daily")
    response = dash.get("data")
    assert response.status == 503
    assert "gearshift.db" in json.loads(response.text)["error"]


def test_every_word_that_the_scripts_use_is_served(dash):
    scripts = (Path(gearshift.dashboard.__file__).parent / "static").glob("*.js")
    used = {name for script in scripts for name in re.findall(r"\bwords\.(\w+)", script.read_text())}
    assert "sessions" in used
    assert used <= set(json.loads(dash.get("words").text))


def test_the_command_prints_its_link_and_ends_on_ctrl_c(bench, dash):
    with bench.start("dash", "--no-open") as process:
        dash.address = urlsplit(process.stdout.readline().strip())
        version = dash.data()["version"]
        with dash.connect() as waiting:
            waiting.request("GET", f"{dash.address.path}data?after={version}")
            dash.get()
            process.send_signal(signal.SIGINT)
            assert waiting.getresponse().status == 204
        assert process.wait(20) == 0
        assert "Traceback" not in process.stderr.read()
    with pytest.raises(ConnectionRefusedError):
        dash.get()


def test_a_port_that_is_taken_names_the_fix(bench, dash):
    error = bench.cli("dash", "--no-open", "--port", str(dash.address.port), status=2).stderr
    assert f"port {dash.address.port}" in error
    assert "--port" in error


def test_the_browser_gets_a_link_that_works_once_and_not_the_token(bench, dash):
    bench.env["BROWSER"] = f"{sys.executable} -c 'import sys; print(sys.argv[1])' %s"
    with bench.start("dash") as process:
        try:
            dash.address, link = (urlsplit(process.stdout.readline().strip()) for _ in range(2))
            assert dash.address.path.strip("/") not in link.path
            assert dash.get(link.path).headers["Location"] == dash.address.path
            assert dash.get(link.path).status == 403
        finally:
            process.terminate()
