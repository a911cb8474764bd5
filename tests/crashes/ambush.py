"""Killing a driver just before and just after each side effect, from outside it.

An effect that is seen for the first time never happens: its driver is killed. The next time it happens, and
the driver is killed before it hears so. The product has no hook for this. The kills come from the model
server, from the GitLab server, from a `git` on the driver's PATH, and from watching a command's files.
"""

import json
import os
import re
import shutil
import socketserver
import threading
from contextlib import contextmanager

from darkfactory.core.facts import Started
from tests.crashes import script
from tests.support.gitlab.faults import Faults, Interception
from tests.support.ledgers import calls_in
from tests.support.loopback import in_background
from tests.support.model_server import Dropped
from tests.support.repos import write

_GIT = """#!/usr/bin/env bash
case $3 in commit-tree | push | update-ref | read-tree) ;; *) exec {git} "$@" ;; esac
exec 9<>/dev/tcp/127.0.0.1/{port}
echo "${{*:3}}" >&9
read -r verdict <&9
[ "$verdict" = go ] || exit 1
{git} "$@" 9>&-
status=$?
echo >&9
read -r <&9
exit $status
"""
_GIT_EFFECTS = {
    r"commit-tree": "commit",
    r"update-ref refs/kept": "keeping a commit",
    r"(push|update-ref).*/integration": "push to integration",
    r"(push|update-ref).*/task-": "push of a task",
    r"read-tree -m -u": "landing of the files",
    r"update-ref -m darkfactory": "landing of the branch",
}
_GITLAB_EFFECTS = {
    r"POST .*/merge_requests$": "opening a merge request",
    r"PUT .*/merge$": "merging a merge request",
    r"PUT .*/merge_requests/\d+$": "editing a merge request",
    r"(POST|PUT|DELETE) ": "posting",
}
_PAUSE = "touch /tmp/{}; sleep 600"
_COMMANDS = (
    f"{_PAUSE.format('before')}; {script.COMMANDS[0]}",
    f"{script.COMMANDS[1]}; {_PAUSE.format('after')}",
)


def _kind(patterns, text):
    return next((kind for pattern, kind in patterns.items() if re.match(pattern, text)), None)


class Ambush:
    def __init__(self, trial, only):
        self._trial, self._world, self._only = trial, trial.world, only
        self._seen, self._happened, self._lock, self._replies = set(), set(), threading.Lock(), 0

    def sight(self, kind, identity):
        """None if the effect must not happen. Otherwise a function to call once it has."""
        if self._only and kind not in self._only:
            return bool
        effect, kills = (kind, identity), self._trial.kills.total()
        with self._lock:
            if effect not in self._seen:
                if self._trial.kill(f"before {kind}"):
                    self._seen.add(effect)
                return None

        def happened():
            # Another kill may have cut it short.
            if effect in self._happened or self._trial.kills.total() > kills:
                return False
            if killed := self._trial.kill(f"after {kind}"):
                self._happened.add(effect)
            return killed

        return happened

    def step(self):
        return next(each.slot for each in reversed(self._world.run.events) if isinstance(each.fact, Started))

    def answer(self, request):
        allowed = self.sight("model call", json.dumps(request))
        return (
            script.answer(request, script.COMMANDS if self._only else _COMMANDS) if allowed else Dropped(None)
        )

    def watch(self):
        """For what only shows in files: a stored reply, and a command at its pause."""
        replies = sum(call.outcome == "completed" for call in calls_in(self._world.home.ledger))
        if replies > self._replies and not self._in_a_command(replies):
            self._trial.kill("after model call")
        self._replies = replies
        for moment in ("before", "after"):
            if (mark := self._world.home.work(self._world.id) / "coder" / "tmp" / moment).exists():
                mark.unlink()
                self._trial.kill(f"{moment} command")

    def _in_a_command(self, replies):
        """A kill there would keep the command from reaching its pause."""
        done = [call.role for call in calls_in(self._world.home.ledger) if call.outcome == "completed"][
            :replies
        ]
        return done[-1] == "coder" and done.count("coder") <= len(_COMMANDS)

    def meet_git(self, heard, said):
        words = re.sub(
            r"[0-9a-f]{40}", lambda sha: "0" if set(sha[0]) == {"0"} else "SHA", heard.readline().decode()
        )
        kind = _kind(_GIT_EFFECTS, words)
        if kind and kind.startswith("push") and re.search(r" :refs/|/darkfactory/\S+ 0 ", words):
            kind = "deleting a branch"
        happened = self.sight(kind, (self.step(), words)) if kind else bool
        said.write(b"go\n" if happened else b"stop\n")
        if heard.readline():
            happened()
            said.write(b"\n")


class _AmbushedFaults(Faults):
    def __init__(self, ambush):
        super().__init__()
        self._ambush, self._sighted = ambush, {}

    def intercept(self, record):
        if record.git or not (kind := _kind(_GITLAB_EFFECTS, f"{record.method} {record.path}")):
            return None
        happened = self._ambush.sight(kind, (self._ambush.step(), record.method, record.path))
        self._sighted[id(record)] = happened
        return None if happened else Interception("hang", seconds=0)

    def drops(self, record, write):
        return self._sighted.pop(id(record), bool)()


@contextmanager
def ambushed(trial, only=()):
    """Gives the function that `Trial.finish` must keep calling. `only` picks among git's effects."""
    ambush, folder = Ambush(trial, only), trial.world.folder

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            ambush.meet_git(self.rfile, self.wfile)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server, in_background(server):
        write(folder, {"bin/git": _GIT.format(git=shutil.which("git"), port=server.server_address[1])})
        (folder / "bin/git").chmod(0o755)
        trial.variables |= {"PATH": f"{folder}/bin:{os.environ['PATH']}"}
        trial.world.server.answer = ambush.answer
        if trial.gitlab:
            trial.gitlab.faults = _AmbushedFaults(ambush)
        yield bool if only else ambush.watch
