"""Gearshift as one of Harbor's installed agents: `harbor run --agent gearshift.harbor.agent:Gearshift`."""

# Harbor needs Python 3.12 and is no dependency of Gearshift's, so the type checker cannot see it.
# mypy: disable-error-code="import-not-found, misc, untyped-decorator"

import json
import shutil
import tempfile
from pathlib import Path

import tomlkit
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent, with_prompt_template
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext, ModelUsage
from pydantic import Field

import gearshift
from gearshift.events import Call, Result, Total
from gearshift.harbor import launch
from gearshift.harbor.trajectory import read_events, trajectory
from gearshift.metering.totals import grand_total, totals_of
from gearshift.text import read_text


class GearshiftOptions(InstalledAgentOptions):
    """What `--agent-kwarg` can set."""

    budget: float = Field(gt=0, allow_inf_nan=False, description="A hard cap on each trial, in dollars.")
    max_turns: int | None = Field(default=None, gt=0, description="The most turns in a trial.")
    timeout: float | None = Field(default=None, gt=0, description="Stop after this many seconds.")
    commit: bool = Field(default=True, description="Commit the work, if the folder is a git repository.")


class Gearshift(BaseInstalledAgent):
    """Installs the very Gearshift that this class comes from, and runs each task with `gearshift run`."""

    capabilities = AgentCapabilities(atif=True, native_config=True, reasoning_effort=True)
    options_model = GearshiftOptions
    _instruction = ""

    @staticmethod
    def name() -> str:
        """The agent's name in Harbor's results."""
        return "gearshift"

    def get_version_command(self) -> str:
        """The command that prints the installed version."""
        return f"{launch.PROGRAM} --version"

    def parse_version(self, stdout: str) -> str:
        """The version in what that command prints."""
        return stdout.strip().removeprefix("gearshift ")

    async def install(self, environment: BaseEnvironment) -> None:
        """Upload this package, and install its dependencies apart from the task's own."""
        if self.options.version not in (None, gearshift.__version__):
            raise ValueError(
                f"This is Gearshift {gearshift.__version__}. Install the one you want beside Harbor."
            )
        await self.ensure_system_dependencies(environment, ("bash", "curl", "git"))
        target = f"{launch.FOLDER}/source/gearshift"
        await self.exec_as_root(environment, f"mkdir -p {target}")
        with tempfile.TemporaryDirectory() as folder:
            skipped = shutil.ignore_patterns("__pycache__")
            source = shutil.copytree(
                Path(gearshift.__file__).parent, Path(folder, "gearshift"), ignore=skipped
            )
            await environment.upload_dir(source, target)
        await self.exec_as_root(environment, launch.install_command())

    @with_prompt_template
    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        """Do the task, and commit the work, also when Harbor's own time limit ends it."""
        self._instruction, options = instruction, self.options
        handle = launch.handle_of(self.model_name) if self.model_name else None
        values = {
            "--budget": options.budget,
            "--model": handle,
            "--effort": options.reasoning_effort,
            "--max-turns": options.max_turns,
            "--timeout": options.timeout,
            "--config": await self._upload_settings(environment),
        }
        flags = [f"{flag}={value}" for flag, value in values.items() if value is not None]
        task_file = await self._upload(environment, "task.md", instruction)
        env = {name: value for name in launch.variables_of(handle or "") if (value := self._get_env(name))}
        try:
            command = launch.run_command(flags, task_file, str(self.environment_logs_dir))
            await self.exec_as_agent(environment, command, env=env)
        finally:
            if options.commit:
                await self.exec_as_agent(environment, launch.COMMIT)

    def populate_context_post_run(self, context: AgentContext) -> None:
        """Report tokens and cost, and write `trajectory.json`. Both count the calls of a killed run too."""
        log = self.logs_dir / launch.EVENTS_FILE
        if not log.exists():
            return
        with log.open("rb") as lines:
            events = list(read_events(lines))
        written = trajectory(events, self._instruction, self.version() or gearshift.__version__)
        (self.logs_dir / "trajectory.json").write_text(json.dumps(written, indent=2))
        totals = totals_of(event for event in events if isinstance(event, Call))
        for name, value in _usage(grand_total(totals)):
            setattr(context, name, value)
        context.model_usage = {total.key: _usage(total) for total in totals}
        if events and isinstance(result := events[-1], Result):
            context.metadata = {
                "status": result.status,
                "limit": result.limit,
                "exit_status": result.exit_status,
            }

    async def _upload_settings(self, environment: BaseEnvironment) -> str | None:
        if (source := self.config_source) is None:
            return None
        text = read_text(source) if isinstance(source, Path) else tomlkit.dumps(source)
        return await self._upload(environment, "config.toml", text)

    async def _upload(self, environment: BaseEnvironment, name: str, text: str) -> str:
        path = f"{launch.FOLDER}-{name}"
        await self._upload_config_text(environment, content=text, remote_path=path, filename=name)
        return path


def _usage(total: Total) -> ModelUsage:
    return ModelUsage(
        n_input_tokens=total.prompt,
        n_cache_tokens=total.cache_read,
        n_output_tokens=total.output,
        cost_usd=None if total.unpriced else float(total.priced_usd),
    )
