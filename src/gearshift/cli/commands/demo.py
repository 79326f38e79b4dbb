"""`gearshift demo`."""

import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from gearshift.agent.session import Session
from gearshift.cli.commands.dash import dashboard_until_interrupted
from gearshift.cli.headless import perform
from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.settings.load import load_settings

_WATCHING_PACE = 0.6  # seconds for each reply, so that the dashboard can be seen to follow


@click.command("demo", help=_("Watch a task route itself, with no key and no network."))
@click.option("--dash", is_flag=True, help=_("Also serve the dashboard for it, until Ctrl-C."))
def command(dash: bool) -> int:
    from gearshift.demo import repository, script
    from gearshift.simulator import Simulator

    if not shutil.which("git"):
        raise UsageError(_("The demo needs git. Install it, and run the demo again."))
    intro = _(
        "This is a demo: the models' replies are scripted, and come from a simulator on this machine.\n"
        "The loop, the adapters, the tools and the ledger are real. Nothing is charged, and the work is\n"
        "done in a temporary repository."
    )
    click.echo(f"{intro}\n\n> {_(script.TASK)}\n", err=True)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="gearshift-demo-")))
        simulator, folder = stack.enter_context(Simulator()), scratch / "shop"
        simulator.script(*script.steps(_WATCHING_PACE if dash else 0))
        # None of the user's keys, settings or ledger is in reach, and not even a local Ollama is asked.
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
        env = {"PATH": path, "HOME": str(scratch)}
        repository.create(folder, env)
        env |= {"GEARSHIFT_HOME": str(scratch / "home"), **simulator.env, **simulator.env_for("OLLAMA")}
        env |= {"PYTHONDONTWRITEBYTECODE": "1", "GEARSHIFT_SANDBOX": "off"}  # only its own tests are run
        flags = {
            "gears": {"first": "CLAUDEAI:first"},
            "permissions": {"allow": ["shell(* -m unittest -q *)"]},
        }
        settings = load_settings(folder, env=env, flags=flags)
        if dash:
            stack.enter_context(dashboard_until_interrupted(settings.paths))
        before = repository.call_sites(folder, "pkg.old")
        session = Session(settings=settings)
        status = perform(session, lambda session: session.stream(_(script.TASK), check=script.CHECK))
        moved = repository.call_sites(folder, "pkg.new")
        outro = _("{moved} of {before} call sites migrated. The costs are list prices for scripted replies.")
        click.echo(f"\n{outro.format(moved=moved, before=before)}", err=True)
    return status
