"""The peers: each in an environment of its own, with its defaults, against the scripted model."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench.billing import MODEL
from bench.model import Exchange, TimedModel
from darkfactory.demo.messages_api import Json
from tests.support.cast import call
from tests.support.model_server import API_KEY
from tests.support.repos import make_repo
from tests.support.waiting import kill
from tests.support.world import FILES

Watch = Callable[[psutil.Process], None]

ENVIRONMENTS = Path(__file__).parents[1] / ".bench"
TASK = "Greet people by name."
_LONGEST_SECONDS = 1800
_OFFLINE = {
    "DO_NOT_TRACK": "1",
    "ANONYMIZED_TELEMETRY": "false",
    "OTEL_SDK_DISABLED": "true",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "MSWEA_CONFIGURED": "true",
    "NO_PROXY": "127.0.0.1",
}


def turn(tool: str, command: str) -> list[str | Json]:
    """The reply that every agent is given for a command, but for the name of its tool."""
    return ["Running the next command.", call(tool, command=command)]


@dataclass(frozen=True)
class Session:
    started: float
    exchanges: list[Exchange]


@dataclass(frozen=True)
class Peer:
    name: str
    python: str
    requirements: tuple[str, ...]
    arguments: tuple[str, ...]
    tool: str
    ending: Json

    def run(self, commands: Sequence[str], watch: Watch = lambda _: None) -> Session:
        """`watch` is shown the peer's process during each model call."""
        python = self._installed()
        replies = iter([*(turn(self.tool, command) for command in commands), [self.ending]])

        def answer(_: Json) -> list[str | Json]:
            watch(process)
            return next(replies)

        with tempfile.TemporaryDirectory() as home, TimedModel(answer) as model:
            env = _OFFLINE | {"PATH": os.defpath, "HOME": home, "TMPDIR": home, "TMUX_TMPDIR": home}
            env |= {"ANTHROPIC_API_KEY": API_KEY, "ANTHROPIC_BASE_URL": model.url}
            # The scripted server is no proxy, so a request for any other host ends there.
            env |= {"HTTP_PROXY": model.url, "HTTPS_PROXY": model.url}
            repo, started = make_repo(Path(home, "greeter"), FILES), time.time()
            quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            process = psutil.Popen([python, "-P", *self.arguments], env=env, cwd=repo, **quiet)
            try:
                said = process.communicate(timeout=_LONGEST_SECONDS)[0].decode(errors="replace")
            finally:
                kill([process])
        if process.returncode or len(model.exchanges) != len(commands) + 1:
            raise RuntimeError(f"{self.name} left the script at call {len(model.exchanges)}:\n{said[-3000:]}")
        return Session(started, model.exchanges)

    def _installed(self) -> Path:
        folder = ENVIRONMENTS / self.name.lower()
        python, record, wanted = folder / "bin/python", folder / "installed", " ".join(self.requirements)
        if not record.exists() or record.read_text() != wanted:
            print(f"Installing {wanted} into {folder}", file=sys.stderr)
            # uv finds only those of pyenv's versions that are on the path.
            pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser().glob("versions/3*/bin")
            env = os.environ | {"PATH": os.pathsep.join([os.environ["PATH"], *map(str, sorted(pyenv))])}
            uv = [sys.executable, "-m", "uv", "--quiet", "--no-python-downloads"]
            subprocess.run([*uv, "venv", "--clear", "--python", self.python, folder], env=env, check=True)
            subprocess.run([*uv, "pip", "install", "--python", python, *self.requirements], check=True)
            record.write_text(wanted)
            self.run([])  # compiles what it imports, which would count against its first start
        return python


MINI = Peer(
    name="mini-swe-agent",
    python=sys.executable,
    requirements=("mini-swe-agent==2.4.6", "litellm==1.105.7"),
    arguments=(
        *("-m", "minisweagent.run.mini", "--agent-class=default", "--cost-limit=0"),
        *(f"--model=anthropic/{MODEL}", f"--task={TASK}"),
    ),
    tool="bash",
    ending=call("bash", command="echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"),
)
OPENHANDS = Peer(
    name="OpenHands",
    python=">=3.12",
    requirements=("openhands-sdk==1.73.1", "openhands-tools==1.73.1", "litellm==1.108.36"),
    arguments=(str(Path(__file__).with_name("openhands_agent.py")), f"anthropic/{MODEL}", TASK),
    tool="terminal",
    ending=call("finish", message="Done."),
)
