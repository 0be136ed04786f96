"""An environment and an agent for the real `harbor run`, which need no Docker and no model."""

import asyncio
import json
import os
import re
import shutil
import tempfile
from pathlib import Path

from harbor.agents.base import BaseAgent
from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities

FOLDERS = ["app", "logs", "tests", "solution", "tmp"]


class Bubblewrap(BaseEnvironment):
    @staticmethod
    def type():
        return "bubblewrap"

    @property
    def capabilities(self):
        return EnvironmentCapabilities()

    def _validate_definition(self):
        pass

    def _inside(self, path):
        return self.root / str(path).lstrip("/")

    async def start(self, force_build):
        if (self.environment_dir / "broken").exists():
            raise RuntimeError("no machine")
        self.root = Path(tempfile.mkdtemp())
        for folder in [*FOLDERS, "logs/agent", "logs/verifier", "logs/artifacts"]:
            self._inside(folder).mkdir()

    async def stop(self, delete):
        if hasattr(self, "root"):
            shutil.rmtree(self.root)

    async def upload_file(self, source_path, target_path):
        shutil.copy(source_path, self._inside(target_path))

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, self._inside(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path, target_path):
        shutil.copy(self._inside(source_path), target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self._inside(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        flags = ["--unshare-all", "--die-with-parent", "--dev", "/dev", "--chdir", cwd or "/app"]
        for folder in ["/usr", "/bin", "/lib", "/lib64"]:
            flags += ["--ro-bind-try", folder, folder]
        for folder in FOLDERS:
            flags += ["--bind", str(self._inside(folder)), f"/{folder}"]
        process = await asyncio.create_subprocess_exec(
            *["bwrap", *flags, "bash", "-c", command],
            env={"PATH": "/usr/bin:/bin", **(env or {})},
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        stdout, stderr = await process.communicate()
        return ExecResult(
            stdout=stdout.decode(), stderr=stderr.decode(), return_code=process.returncode
        )


class Scripted(BaseAgent):
    """Writes the task's word to the file that its advice names, or else to the wrong one."""

    @staticmethod
    def name():
        return "scripted"

    def version(self):
        return "1"

    async def setup(self, environment):
        pass

    async def run(self, instruction, environment, context):
        from harbor.models.trajectories import Trajectory

        word = re.search(r"Write (\w+)", instruction)[1]
        if word == "slowly":
            await asyncio.sleep(60)
        advised = re.search(r"Answers go in (\S+)", instruction)
        command = f"echo {word} > {advised[1] if advised else 'wrong.txt'}; ls"
        listed = await environment.exec(command)
        files = sorted(file.name for file in Path(os.environ["RIGLINE_STATE"]).iterdir())
        call = {"tool_call_id": "1", "function_name": "bash", "arguments": {"command": command}}
        trajectory = Trajectory(
            session_id="session",
            agent={"name": "scripted", "version": "1"},
            steps=[
                {"step_id": 1, "source": "user", "message": instruction},
                {
                    "step_id": 2,
                    "source": "agent",
                    "message": f"I have {files}.",
                    "tool_calls": [call],
                    "observation": {"results": [{"source_call_id": "1", "content": listed.stdout}]},
                },
            ],
        )
        (self.logs_dir / "trajectory.json").write_text(json.dumps(trajectory.to_json_dict()))
        context.n_input_tokens, context.n_cache_tokens, context.n_output_tokens = 100, 80, 10
        context.cost_usd = 0.5
