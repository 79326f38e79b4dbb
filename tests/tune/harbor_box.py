"""A Harbor environment in bubblewrap, for machines with no Docker. Harbor's own Python imports this."""

import asyncio
import os
import shutil
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult

_PRIVATE = ("app", "logs", "tests", "installed-agent", "tmp")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc")
_FOR_INSTALLERS = (
    "PIP_",
    "UV_",
    "SSL_",
    "REQUESTS_",
    "HTTP_",
    "HTTPS_",
    "NO_PROXY",
    "http_",
    "https_",
    "no_",
)


class Box(BaseEnvironment):
    """The machine's programs, read-only, around a few private folders. The task's `environment/app` is `/app`."""

    @staticmethod
    def type():
        return "bubblewrap"

    def _validate_definition(self):
        assert (self.environment_dir / "app").is_dir()

    def _outside(self, path):
        return Path(os.environ["BOX_FOLDER"], self.session_id, str(path).lstrip("/"))

    async def start(self, force_build):
        for name in (*_PRIVATE, "logs/agent", "logs/verifier", "logs/artifacts"):
            self._outside(name).mkdir(parents=True, exist_ok=True)
        await self.upload_dir(self.environment_dir / "app", "/app")

    async def stop(self, delete):
        shutil.rmtree(self._outside("/"))

    async def upload_file(self, source_path, target_path):
        shutil.copy(source_path, self._outside(target_path))

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, self._outside(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path, target_path):
        shutil.copy(self._outside(source_path), target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self._outside(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        python = os.environ["BOX_PYTHON"]
        line = ["bwrap", "--die-with-parent", "--unshare-pid", "--dev", "/dev", "--proc", "/proc"]
        line += [word for name in _PRIVATE for word in ("--bind", str(self._outside(name)), f"/{name}")]
        line += [word for path in (*_SYSTEM, python) for word in ("--ro-bind-try", path, path)]
        base = {name: value for name, value in os.environ.items() if name.startswith(_FOR_INSTALLERS)}
        base |= {"PATH": f"{python}/bin:/usr/bin:/bin", "HOME": "/tmp"}
        process = await asyncio.create_subprocess_exec(
            *(*line, "--chdir", cwd or "/app", "bash", "-c", command),
            env=base | (self._merge_env(env) or {}),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        printed, errors = await asyncio.wait_for(process.communicate(), timeout_sec)
        return ExecResult(stdout=printed.decode(), stderr=errors.decode(), return_code=process.returncode)
