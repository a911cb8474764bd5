"""Running the commands of a page in the sandbox, as a reader would type them."""

import posixpath
import re
import shlex
import time
from collections.abc import Collection, Mapping, Sequence

from darkfactory.actions.workspace import Workspace
from darkfactory.adapters.sandbox import Process, Sandbox
from darkfactory.core.claims import Claim, Verdict
from darkfactory.core.markup import clip
from darkfactory.core.page_commands import sets_state, why_inconclusive

Result = tuple[Verdict, str]

SERVING_SECONDS = 2
"""How long a command must hold a port to be taken for a server."""
_OUTPUT = 1500
_LISTENING = re.compile(r"^\s*\d+: \w+:(\w{4}) \S+ 0A ", re.MULTILINE)
# Pages take it for granted that the project's own environment is active.
_ACTIVATE = 'PATH="$PWD/.venv/bin:$PWD/venv/bin:$PWD/node_modules/.bin:$PATH"'
_STRICT = 'set -e; [ -z "$BASH" ] || set -o pipefail'


class Rehearsal:
    """One page. A server that it starts stays up for its later commands, until `close`."""

    def __init__(
        self, workspace: Workspace, sandbox: Sandbox, page: str, settled: Mapping[str, Result]
    ) -> None:
        """`settled` has the result of each command that is not to be run."""
        self._workspace, self._sandbox, self._page, self._settled = workspace, sandbox, page, settled
        self._patience = workspace.project.policy.startup_seconds
        self._servers: list[Process] = []

    def block(self, commands: Sequence[str], new: Collection[str]) -> list[Claim]:
        """A page seldom says whether it means its own folder or the root, so either will do."""
        trials = []
        for folder in dict.fromkeys((posixpath.dirname(self._page), "")):
            trials.append([claim for claim in self._from(folder, commands) if claim.text in new])
            if all(claim.verdict != "failed" for claim in trials[-1]):
                break
        return min(reversed(trials), key=lambda claims: sum(claim.verdict == "failed" for claim in claims))

    def close(self) -> None:
        while self._servers:
            self._servers.pop().stop()

    def _from(self, folder: str, commands: Sequence[str]) -> list[Claim]:
        state, claims = [_ACTIVATE, f"cd ./{shlex.quote(folder)}"], list[Claim]()
        for command in commands:
            output = ""
            if command in self._settled:
                verdict, note = self._settled[command]
            else:
                verdict, note, output = self._try(state, command)
            if verdict == "failed" and any(claim.verdict != "held" for claim in claims):
                verdict, note = "unverified", f"{note}, after a step that was not run or failed"
            if verdict == "held" and sets_state(command):
                state.append(command)
            claims.append(
                Claim(
                    page=self._page, kind="command", text=command, verdict=verdict, note=note, output=output
                )
            )
        return claims

    def _try(self, state: Sequence[str], command: str) -> tuple[Verdict, str, str]:
        script = "\n".join([*state, _STRICT, command, *["wait $!"] * command.endswith("&")])
        process, port = self._watch(script)
        code, output = process.exit_code, clip(process.output().strip(), _OUTPUT)
        if port:
            self._servers.append(process)
            return "held", f"started and listened on port {port}; it was stopped later", ""
        if code is None:
            process.stop()
            return "unverified", f"stopped after {self._patience:.0f} s, still running", output
        if code == 0:
            return "held", "ran", ""
        if self._servers and re.search("already in use|EADDRINUSE", output):
            self.close()
            return self._try(state, command)
        if lack := why_inconclusive("\n".join([*state, command]), output, self._workspace.env):
            return "unverified", f"exit code {code}: {lack}", output
        return "failed", f"exit code {code}", output

    def _watch(self, script: str) -> tuple[Process, int | None]:
        """Until it exits, serves or runs out of time."""
        taken, since = self._ports(), dict[int, float]()
        process, now = self._sandbox.start(script), time.monotonic()
        deadline, next_look = now + self._patience, now + 0.5
        while process.exit_code is None and (now := time.monotonic()) < deadline:
            if now >= next_look:
                since = {port: since.get(port, now) for port in self._ports() - taken}
                if held := [port for port, start in since.items() if now - start >= SERVING_SECONDS]:
                    return process, min(held)
                next_look = now + 0.5
            self._workspace.project.stop.sleep(0.02)
        return process, None

    def _ports(self) -> set[int]:
        table = self._sandbox.run("grep -h ' 0A ' /proc/net/tcp /proc/net/tcp6", timeout=60, store=False)
        return {int(port, 16) for port in _LISTENING.findall(table.output)}
