"""Things that happen to a run from outside while it works, and ways to see what came of them."""

import random
import string

import pytest

from darkfactory.core.facts import Gated
from darkfactory.ledger.leases import Lease, LeaseLost
from tests.support.cast import SPEC, call, text_in
from tests.support.repos import commit, git

TOKEN = "ghp_" + "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=36))
"""Generated from a seed, so that no scanner finds it in this file."""


class _Watched(list):
    def __init__(self, lines):
        super().__init__(lines)
        self.cues = []

    def append(self, line):
        super().append(line)
        if self.cues and line.startswith(self.cues[0][0]):
            self.cues.pop(0)[1]()


def when(world, line, act):
    """Call `act` once the run's log shows `line`. A step is logged just before its effect."""
    if not isinstance(world.shown, _Watched):
        world.shown = _Watched(world.shown)
    world.shown.cues.append((line, act))


def lose_the_result_of(world, line):
    """Settle until that step has had its effect, but lose the lease before the effect is recorded."""
    database = world.home.ledger.database

    def lapse():
        Lease(database, world.id, world.home.ledger.row(world.id).epoch).release()

    when(world, line, lapse)
    with pytest.raises(LeaseLost):
        world.settle()


def begin(world, files=None, **more):
    """Start from a finished spec, which spares the requirements agent."""
    return world.start(files, request="", spec=SPEC, **more)


def shell(command):
    return call("run_command", command=command)


def give_up(reason="I cannot do it."):
    return [call("submit_work", summary="Stuck.", blocked_reason=reason)]


def told(cast, role, turn=-1):
    """The newest message in one of a role's requests."""
    return text_in(cast.requests[role][turn]["messages"][-1])


def faults(world):
    """For each run of the gate, the first line of each fault."""
    return [[fault.text.partition("\n")[0] for fault in gated.faults] for gated in world.facts(Gated)]


def published(repo):
    return git(
        repo, "for-each-ref", "--format=%(refname)", "refs/darkfactory", "refs/heads/darkfactory"
    ).split()


def files_in(world, revision=None):
    return set(world.home.forge(world.run.source.repo).clone.files(revision or world.run.head))


def content(world, path, revision=None):
    return world.home.forge(world.run.source.repo).clone.read(revision or world.run.head, path).decode()


def commit_on(repo, start, *changes):
    """A person's commits on top of `start`, with their checkout left where it was."""
    branch = git(repo, "branch", "--show-current")
    git(repo, "switch", "--quiet", "--detach", start)
    heads = [commit(repo, files, "By a person") for files in changes]
    git(repo, "switch", "--quiet", branch)
    return heads[-1]
