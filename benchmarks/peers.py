"""Gearshift beside pi and Codex CLI, against scripted models on loopback. Exits 1 if a limit is missed.

    python -m benchmarks.peers --peers FOLDER [--runs 7]

The folder, which GEARSHIFT_PEERS can name instead, holds the peers as docs/speed.md installs them. Everything
runs in a network namespace that has only loopback, so this needs Linux, `unshare`, `ip` and `openssl`.
"""

import argparse
import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

from benchmarks.fronts import screen
from benchmarks.stub import Stub, new_certificate
from benchmarks.timing import GEARSHIFT, Place, git, machine, table, write
from gearshift.simulator import Reply, call

TASK = "Go through the log and say what is in it."
TURNS, ROWS, ROW_BYTES = 50, 64, 64
OURS, CONFINED, DEFAULTS = "Gearshift", "Gearshift, confined", "Gearshift over TLS, with default settings"
PI, CODEX, CODEX_CONFINED = "pi", "Codex CLI", "Codex CLI, confined"
LIMITS = [
    ("start", DEFAULTS, CODEX, 1.0),
    ("start", OURS, CODEX, 0.7),
    ("turn", OURS, PI, 0.4),
    ("turn", CONFINED, CODEX_CONFINED, 0.25),
    ("memory", OURS, PI, 0.3),
]
FIRST_KEY_LIMIT = 0.7  # of pi's launch to first request
MEASURES = {
    "start": ("Launch to first request", "{:.0f} ms"),
    "turn": ("A turn", "{:.1f} ms"),
    "memory": (f"Peak memory over {TURNS} turns", "{:.0f} MiB"),
}

# Codex's update checks, telemetry and plugin downloads are off: with no network they could only slow it down.
CODEX_SETTINGS = """\
model = "gpt-5.5"
model_provider = "stub"
web_search = "disabled"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
model_providers.stub = {{ name = "stub", base_url = "{url}", wire_api = "responses", env_key = "STUB_KEY" }}
"""
CODEX_FEATURES = "apps plugins remote_plugin api_key_model_discovery daemon_auto_start daemon_updates"
GEARSHIFT_SETTINGS = """\
providers.STUB = {{ protocol = "openai_chat", base_url = "{url}", api_key_env = "STUB_KEY" }}
models."STUB:big" = {{ context_window = 1000000, input_usd_per_1m = 5.0, output_usd_per_1m = 25.0 }}
"""


class Agent:
    """A program, and its figures so far. `shell` is its tool for commands, with the name of the argument."""

    def __init__(
        self,
        place: Place,
        stub: Stub,
        command: list[str | Path],
        shell: tuple[str, str] = ("shell", "command"),
        *,
        first_start: bool = False,
    ) -> None:
        self._place, self._stub, self._command, self._shell = place, stub, command, shell
        self._first_start = first_start
        self.figures: dict[str, list[float]] = {measure: [] for measure in MEASURES}
        for turn in range(TURNS):
            write(place.work / f"log/{turn}.txt", "".join(f"{row}\n" for row in rows(turn)))
        git(place.work, "add", ".")
        git(place.work, "commit", "-m", "Add the log")

    def run(self, turns: int) -> None:
        """Do a task of this many commands. One with none gives the start, and others the rest."""
        place, stub, (tool, argument) = self._place, self._stub, self._shell
        if self._first_start:
            shutil.rmtree(place.home)
            place.home.mkdir()
        commands = [call(tool, **{argument: f"cat log/{turn}.txt"}) for turn in range(turns)]
        stub.script([*commands, Reply("It holds numbered rows.")])
        used = place.run(*self._command, TASK)
        place.require(not stub.replies, "it stopped before the script's end")
        for turn, body in enumerate(list(stub.bodies)[1:]):
            place.require(all(row.encode() in body for row in rows(turn)), f"output {turn} did not come back")
        if turns:
            self.figures["turn"].append(
                median(b.arrived - a.answered for a, b in pairwise(stub.exchanges)) * 1e3
            )
            self.figures["memory"].append(used.mebibytes)
        else:
            self.figures["start"].append((stub.exchanges[0].arrived - used.began) * 1e3)

    def figure(self, measure: str) -> float:
        """The median, without the first run, which filled the caches."""
        return median(self.figures[measure][1:])

    def shown(self) -> list[str]:
        """Each figure with its unit."""
        return [form.format(self.figure(measure)) for measure, (_title, form) in MEASURES.items()]


def rows(turn: int) -> list[str]:
    """The lines that a turn's command prints: 4 KiB, and never the same twice."""
    return [f"entry {turn}.{row} ".ljust(ROW_BYTES - 1, "-") for row in range(ROWS)]


def contenders(root: Path, peers: Path, stub: Stub) -> dict[str, Agent]:
    """The agents, each with a custom provider over plain HTTP and no questions asked."""
    url = stub.base_url("STUB", "openai_chat")
    env = {"STUB_KEY": "not-a-key", "PATH": f"{peers}/node/bin:{os.environ['PATH']}"}
    ours, confined, codex, codex_confined = (Place(root / f"agent-{n}", env) for n in range(4))
    pi = Place(root / "pi", env | {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1"})

    for place in (ours, confined):
        write(place.home / ".config/gearshift/config.toml", GEARSHIFT_SETTINGS.format(url=url))
    features = "".join(f"features.{name} = false\n" for name in CODEX_FEATURES.split())
    for place in (codex, codex_confined):
        write(place.home / ".codex/config.toml", CODEX_SETTINGS.format(url=url) + features)
    provider = {"baseUrl": url, "api": "openai-completions", "apiKey": env["STUB_KEY"]}
    provider["models"] = [{"id": "big", "contextWindow": 1_000_000}]
    write(pi.home / ".pi/agent/models.json", json.dumps({"providers": {"stub": provider}}))

    pi_program = installed(peers, "pi/node_modules/.bin/pi")
    codex_program = installed(peers, "codex/node_modules/@openai/codex-linux-*/vendor/*/bin/codex")
    run, codex_run = [GEARSHIFT, "run", "--model", "STUB:big"], [codex_program, "exec", "--sandbox"]
    codex_shell = ("exec_command", "cmd")
    return {
        OURS: Agent(ours, stub, [*run, "--yes"]),
        CONFINED: Agent(confined, stub, run),
        PI: Agent(pi, stub, [pi_program, "--model", "stub/big", "-p"], ("bash", "command")),
        CODEX: Agent(codex, stub, [*codex_run, "danger-full-access"], codex_shell),
        CODEX_CONFINED: Agent(codex_confined, stub, [*codex_run, "workspace-write"], codex_shell),
    }


def installed(peers: Path, pattern: str) -> Path:
    """A peer's program."""
    return next(peers.glob(pattern), None) or sys.exit(f"There is no {peers / pattern}. See docs/speed.md.")


def everyday(root: Path, stub: Stub, certificate: Path) -> dict[str, Agent]:
    """Gearshift as people start it: a key, no settings file, and TLS with all of the system's roots."""
    system = ssl.get_default_verify_paths()
    roots = write(root / "roots.pem", Path(system.cafile).read_text() + certificate.read_text())
    env = stub.env | {"SSL_CERT_FILE": str(roots), "SSL_CERT_DIR": system.capath or ""}
    run = [GEARSHIFT, "run"]
    return {
        DEFAULTS: Agent(Place(root / "everyday", env), stub, run),
        "The same on a first start, with an empty home": Agent(
            Place(root / "first", env), stub, run, first_start=True
        ),
    }


def first_key(place: Place) -> float:
    """Milliseconds until the terminal has drawn a key that was typed at its launch."""
    with screen(place) as child:
        child.send("Q")
        child.expect("›[^\n]*Q".encode())
        drawn = time.monotonic()
    return (drawn - place.used().began) * 1e3


def isolate(retried: bool) -> None:
    """Go on only where loopback is the one interface: the peers call their makers' servers if they can."""
    if [name for _index, name in socket.if_nameindex()] == ["lo"]:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    elif retried or not shutil.which("unshare"):
        sys.exit(
            "The peers run only in a network namespace with nothing but loopback, and none could be made."
        )
    else:
        again = [sys.executable, *sys.orig_argv[1:], "--unshared"]
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", *again])


def report(agents: dict[str, Agent], typing: float) -> bool:
    """Print the tables, and say whether every limit holds."""
    titles = {measure: title for measure, (title, _form) in MEASURES.items()}
    print(
        table(["", *titles.values()], ([name, *agent.shown()] for name, agent in agents.items())), end="\n\n"
    )
    ratios = [
        (titles[measure], ours, peer, agents[ours].figure(measure) / agents[peer].figure(measure), limit)
        for measure, ours, peer, limit in LIMITS
    ]
    share = typing / agents[PI].figure("start")
    ratios.append(
        (f"First key, {typing:.0f} ms", "The terminal", "pi's first request", share, FIRST_KEY_LIMIT)
    )
    lines = [
        [*names, f"{ratio:.2f}", f"{limit}{'' if ratio <= limit else ', missed'}"]
        for *names, ratio, limit in ratios
    ]
    print(table(["Measure", "Of", "Against", "Ratio", "Limit"], lines), machine(), sep="\n\n")
    return all(ratio <= limit for *_names, ratio, limit in ratios)


def main(options: argparse.Namespace) -> int:
    isolate(options.unshared)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        certificate = new_certificate(root)
        with Stub() as plain, Stub(certificate) as secure:
            agents = everyday(root, secure, certificate) | contenders(root, options.peers.resolve(), plain)
            terminal, keys = Place(root / "terminal", plain.env), []
            for _round in range(options.runs + 1):
                keys.append(first_key(terminal))
                for turns in (0, TURNS):
                    for agent in agents.values():
                        agent.run(turns)
    return int(not report(agents, median(keys[1:])))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    named = os.environ.get("GEARSHIFT_PEERS")
    parser.add_argument("--peers", type=Path, default=named, required=not named)
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--unshared", action="store_true", help=argparse.SUPPRESS)
    sys.exit(main(parser.parse_args()))
