import asyncio
import gzip
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace import get_current_span
from workbench import GPT, HAIKU, SONNET, use

from gearshift.simulator import Reply, call, error, refusal

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


def plain(attributes):
    return {item.key: getattr(item.value, item.value.WhichOneof("value")) for item in attributes}


class Collector(ThreadingHTTPServer):
    """An OTLP receiver. While `answering` is clear, it takes requests and says nothing."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Receiver)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.posts, self.spans, self.status = [], [], 200
        self.answering = threading.Event()
        self.answering.set()

    def named(self, start):
        return [span for span in self.spans if span.name.startswith(start)]

    def total(self, attribute):
        return sum(span.attributes.get(attribute, 0) for span in self.spans)


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        self.server.posts.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
        if not self.server.answering.is_set():
            self.server.answering.wait()
            return
        for batch in ExportTraceServiceRequest.FromString(body).resource_spans:
            self.server.spans += [
                SimpleNamespace(
                    name=span.name,
                    trace=span.trace_id.hex(),
                    id=span.span_id.hex(),
                    parent=span.parent_span_id.hex(),
                    attributes=plain(span.attributes),
                    events=[(event.name, plain(event.attributes)) for event in span.events],
                    resource=plain(batch.resource.attributes),
                )
                for scope in batch.scope_spans
                for span in scope.spans
            ]
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def collector(bench):
    with Collector() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        bench.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = server.url
        yield server
        server.answering.set()
        server.shutdown()


def python(bench, code):
    """Run a task in a fresh interpreter, after this code, and list the telemetry modules that it loaded."""
    program = f"""
import sys
{code}
from gearshift.cli.main import dispatch
status = dispatch(["run", "Hi"])
print(status, sorted(name for name in sys.modules if name.startswith("opentelemetry"))[:1])
"""
    command = [sys.executable, "-c", program]
    return subprocess.run(command, cwd=bench.work, env=bench.env, input="", capture_output=True, text=True)


def test_a_sum_over_all_spans_equals_the_ledger(bench, collector):
    bench.file("a.md", "a"), bench.file("b.md", "b")
    fan_out = call(
        "model", cmd="delegate", model=f"OPENAI:{GPT}", prompt="Sum up.", inputs=["*.md"], each=True
    )
    bench.script(error(529, "Overloaded"), fan_out, "A.", "B.", refusal("cyber"), use(HAIKU), "Done.")
    bench.cli("run", "Do the work.", "--yes")
    ledger = bench.ledger()
    rows, calls = ledger["calls"], [span.attributes for span in collector.named("chat")]
    assert sorted(
        (c["gearshift.model"], c["gearshift.via"], c["gearshift.cost_usd"]) for c in calls
    ) == sorted((row["model"], row["via"], float(row["cost_usd"])) for row in rows)
    assert {row["via"] for row in rows} == {"session", "delegate", "refusal fallback", "use"}
    assert collector.total("gearshift.cost_usd") == pytest.approx(float(ledger["total_usd"]), rel=1e-12)
    assert collector.total("gearshift.task_cost_usd") == float(ledger["total_usd"]) > 0
    prompt = sum(row["input"] + row["cache_read"] + row["cache_write"] for row in rows)
    assert collector.total("gen_ai.usage.input_tokens") == prompt
    written = sum(row["cache_write"] for row in rows)
    assert collector.total("gen_ai.usage.cache_write.input_tokens") == written > 0
    assert collector.total("gen_ai.usage.output_tokens") == sum(row["output"] for row in rows)

    (task,) = collector.named("invoke_agent gearshift")
    delegated = {span.parent for span in collector.named(f"chat {GPT}")}
    assert delegated == {collector.named("execute_tool model")[0].id}
    assert {span.parent for span in collector.named("chat claude") + collector.named("execute_tool")} == {
        task.id
    }
    assert {call["gen_ai.provider.name"] for call in calls} == {"anthropic", "openai"}
    assert (calls[0]["error.type"], task.parent) == ("provider_error", "")
    assert [name for name, _ in task.events][:3] == [
        "gearshift.retry",
        "gearshift.refusal",
        "gearshift.route",
    ]
    assert task.resource["service.name"] == "gearshift"


async def test_no_content_is_sent(bench, collector):
    bench.file("private/private.txt", "private")
    tools = [
        ("read", {"path": "private/private.txt"}),
        ("private_tool", {}),
        ("shell", {"command": "private"}),
    ]
    bench.script(
        Reply("private", calls=[(*tool, f"private{n}") for n, tool in enumerate(tools)], thinking="private"),
        refusal("cyber", "private"),
        error(529, "private"),
        then=error(400, "private"),
    )
    result = await bench.run("private")
    assert "private" in result.error
    names = [span.name for span in collector.named("execute_tool")]
    assert names == ["execute_tool read", "execute_tool unknown", "execute_tool shell"]
    assert collector.named("invoke_agent")[0].attributes["error.type"] == "failed"
    sent = b"".join(post.body for post in collector.posts)
    for secret in ("private", str(bench.work), bench.env["ANTHROPIC_API_KEY"]):
        assert secret.encode() not in sent


async def test_an_unknown_price_is_not_sent_as_zero(bench, collector):
    await bench.run(model="WORK:big")
    (span,) = collector.named("chat")
    assert (span.attributes["gearshift.unpriced"], "gearshift.cost_usd" in span.attributes) == (True, False)


async def test_the_standard_variables_are_honoured(bench, collector):
    bench.env |= {
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{collector.url}/own/path",
        "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer%20abc,x-team=core",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
        "OTEL_SERVICE_NAME": "nightly",
        "OTEL_RESOURCE_ATTRIBUTES": "service.name=other, team=pay%2Cments,broken",
        "TRACEPARENT": f"00-{TRACE}-{PARENT}-01",
    }
    await bench.run()
    post, (task,) = collector.posts[0], collector.named("invoke_agent")
    assert (post.path, post.headers["Authorization"], post.headers["x-team"]) == (
        "/own/path",
        "Bearer abc",
        "core",
    )
    assert (task.resource["service.name"], task.resource["team"]) == ("nightly", "pay,ments")
    assert (task.trace, task.parent) == (TRACE, PARENT)


async def test_spans_nest_inside_an_application_and_around_its_tools(bench, collector):
    bench.env["TRACEPARENT"] = f"00-{TRACE}-{PARENT}-01"
    inside = []

    async def look() -> str:
        """Look around."""
        inside.append(f"{get_current_span().get_span_context().span_id:016x}")
        return "Seen."

    bench.script(call("look"))
    with TracerProvider(shutdown_on_exit=False).get_tracer("app").start_as_current_span("job") as outer:
        async with bench.session(tools=[look]) as session:
            await session.run("First.")
            await session.run("Second.")
        assert get_current_span() is outer
    assert [span.parent for span in collector.named("invoke_agent")] == [f"{outer.context.span_id:016x}"] * 2
    assert inside == [collector.named("execute_tool look")[0].id]


async def test_workers_side_by_side_keep_their_own_spans_efforts_and_ids(bench, collector):
    both_asked = asyncio.Barrier(2)

    async def explore(_request):
        await asyncio.wait_for(both_asked.wait(), 20)
        return call("read", path="missing")

    jobs = [
        ("model", {"cmd": "task", "model": f"{SONNET}@{effort}", "prompt": "Look.", "read_only": True})
        for effort in ("low", "medium")
    ]
    bench.script(Reply(calls=jobs), explore, explore)
    await bench.run(model=f"{SONNET}@high")

    (task,) = collector.named("invoke_agent")
    level = "gen_ai.request.reasoning.level"
    assert (task.attributes[level], task.attributes["gearshift.agent"]) == ("high", "lead")
    handovers = collector.named("execute_tool model")
    assert [span.parent for span in handovers] == [task.id] * 2
    nested = [
        [
            (s.attributes["gearshift.agent"], s.attributes.get(level))
            for s in collector.spans
            if s.parent == h.id
        ]
        for h in handovers
    ]
    assert sorted(nested) == [
        [("worker-1", "low"), ("worker-1", None), ("worker-1", "low")],
        [("worker-2", "medium"), ("worker-2", None), ("worker-2", "medium")],
    ]


async def test_a_check_and_the_limit_that_stopped_a_task_are_on_its_span(bench, collector):
    bench.config("max_turns = 1")
    await bench.run(check="false")
    (task,) = collector.named("invoke_agent")
    assert task.attributes["gearshift.limit"] == "turns"
    assert task.events == [("gearshift.check", {"gearshift.passed": False, "gearshift.agent": "lead"})]


async def test_an_interrupted_task_ends_all_its_spans(bench, collector):
    async def wait() -> str:
        """Wait."""
        session.interrupt()
        return await asyncio.Future()

    bench.script(call("wait"))
    async with bench.session(tools=[wait]) as session:
        await session.run("Go.")
    assert [span.name for span in collector.spans] == [
        f"chat {SONNET}",
        "execute_tool wait",
        "invoke_agent gearshift",
    ]
    assert collector.spans[-1].attributes["gearshift.status"] == "interrupted"


def test_an_mcp_call_joins_the_callers_trace(bench, collector):
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "traceparent": f"00-{TRACE}-{PARENT}-01",
    }
    params = {"name": "ask", "arguments": {"prompt": "Hi"}, "_meta": meta}
    with bench.start("mcp", stdin=subprocess.PIPE) as server:
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        print(json.dumps(request), file=server.stdin, flush=True)
        assert "Done." in server.stdout.readline()
    assert [(span.trace, span.parent) for span in collector.named("invoke_agent")] == [(TRACE, PARENT)]


@pytest.mark.parametrize(
    "variables",
    [{"OTEL_SDK_DISABLED": "TRUE"}, {"OTEL_TRACES_EXPORTER": "none"}, {"OTEL_EXPORTER_OTLP_ENDPOINT": " "}],
)
def test_nothing_is_imported_or_sent_unless_configured(bench, collector, variables):
    bench.env |= {"OTEL_SERVICE_NAME": "mine"} | variables
    done = python(bench, "")
    assert (done.stdout, "trace" in done.stderr, collector.posts) == ("Done.\n0 []\n", False, [])


def test_a_missing_extra_is_a_warning_that_names_it(bench, collector):
    done = python(bench, "sys.modules['opentelemetry.sdk'] = None")
    assert done.stdout.startswith("Done.\n0 ")
    assert (done.stderr.count("otel extra"), collector.posts) == (1, [])


@pytest.mark.parametrize(
    ("variables", "fix"),
    [
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "http/protobuf"),
        ({"OTEL_TRACES_EXPORTER": "zipkin"}, "OTEL_TRACES_EXPORTER"),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "127.0.0.1:4318"}, "http://"),
        ({"OTEL_EXPORTER_OTLP_COMPRESSION": "zip"}, "zip"),
    ],
)
async def test_a_wrong_set_up_warns_once_and_the_work_goes_on(bench, collector, variables, fix):
    bench.env |= variables
    async with bench.session() as session:
        assert (await bench.follow(session.stream("First."))).status == "done"
        assert fix in bench.notices()
        await bench.follow(session.stream("Second."))
    assert (bench.notices(), collector.posts) == ("", [])


@pytest.mark.parametrize("fault", ["silent", "unauthorized"])
def test_a_failing_collector_is_reported_once_and_does_not_hold_the_exit(bench, collector, fault):
    bench.env["OTEL_EXPORTER_OTLP_TIMEOUT"] = "100000"
    if fault == "silent":
        collector.answering.clear()
    collector.status = 401
    done = bench.cli("run", "Hi")
    assert (done.stdout, done.stderr.count("collector"), len(collector.posts)) == ("Done.\n", 1, 1)
    assert "Failed to export" not in done.stderr
