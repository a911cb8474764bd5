"""What the control plane relies on, of every forge.

To run it on a real project too, set CONTRACT_GITLAB_URL, CONTRACT_GITLAB_TOKEN and CONTRACT_GITLAB_PROJECT.
It works there only on branches of its own, which it deletes.
"""

import os
import uuid

import pytest

from darkfactory.actions.home import Home
from darkfactory.adapters.forge.outcomes import BaseMoved, Landed, Moved
from darkfactory.adapters.git.checkout import Checkout
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.adapters.gitlab.merge_requests import Route
from darkfactory.core.errors import InputError
from darkfactory.core.sources import GITLAB
from tests.support.repos import git, make_repo, write
from tests.support.world import FILES

REAL = [os.environ.get(f"CONTRACT_GITLAB_{name}") for name in ("URL", "TOKEN", "PROJECT")]


class Subject:
    """A forge, with a branch to merge into that is not its default one."""

    def __init__(self, forge, folder, target):
        self.forge, self._folder, self.target = forge, folder, target
        self.base = forge.fetch(forge.resolve(None).branch)
        self.name = f"contract-{uuid.uuid4().hex[:8]}"

    def change(self, parent, files):
        checkout = Checkout(self.forge.clone, self._folder / "checkout")
        checkout.reset(parent)
        write(checkout.tree, files)
        return self.forge.commit(checkout.snapshot(), [parent], "A change")

    def merge(self, head, onto, name=None):
        if not self.forge.repo.startswith(GITLAB):
            return self.forge.land(self.target, head, onto)
        route = Route(name or self.name, self.target)
        self.forge.publish(route.source, head, None)
        request = self.forge.merge_requests.open(route, head, "A change", "")
        return self.forge.merge(request.iid, route, head, onto, "A change")


@pytest.fixture(params=["local", "gitlab", "real gitlab"])
def subject(request, tmp_path):
    target = f"contract-target-{uuid.uuid4().hex[:8]}"
    if request.param == "local":
        repo = make_repo(tmp_path / "repo", FILES)
        git(repo, "branch", target)
        yield Subject(Home(tmp_path / "home").forge(str(repo)), tmp_path, target)
        return
    if request.param == "gitlab":
        world = request.getfixturevalue("world").host()
        home, url = world.home, world.repo
    elif all(REAL):
        home, url = Home(tmp_path / "home"), f"{REAL[0].rstrip('/')}/{REAL[2]}"
        home.connect(GitLabAccess(url=REAL[0], token=REAL[1]))
    else:
        pytest.skip("No real project is named.")
    found = Subject(home.forge(GITLAB + url), tmp_path, target)
    found.forge.publish(target, found.base, None)
    yield found
    for name in (found.name, f"{found.name}-other", target):
        if head := found.forge.head(name):
            found.forge.withdraw(name, head)


def test_an_unknown_branch_is_refused(subject):
    with pytest.raises(InputError, match="has no branch 'no-such-branch'"):
        subject.forge.resolve("no-such-branch")


def test_publishing_twice_is_publishing_once(subject):
    head = subject.change(subject.base, {"contract.txt": "é\r\n"})
    for _ in range(2):
        subject.forge.publish(subject.name, head, None)
    assert subject.forge.head(subject.name) == head
    assert subject.forge.read(head, "contract.txt") == "é\r\n".encode()


def test_an_attempt_replaces_the_one_that_was_expected_and_no_other(subject):
    forge, name = subject.forge, subject.name
    first, second, third = (subject.change(subject.base, {"contract.txt": text}) for text in "abc")
    forge.publish(name, first, None)
    forge.publish(name, second, first)
    with pytest.raises(Moved) as moved:
        forge.publish(name, third, first)
    assert moved.value.commit == forge.head(name) == second


def test_a_ref_is_withdrawn_only_from_where_it_was_expected(subject):
    head = subject.change(subject.base, {"contract.txt": "a"})
    subject.forge.publish(subject.name, head, None)
    subject.forge.withdraw(subject.name, subject.base)
    assert subject.forge.head(subject.name) == head
    for _ in range(2):
        subject.forge.withdraw(subject.name, head)
    assert subject.forge.head(subject.name) is None


def test_merging_twice_lands_the_reviewed_files_once(subject):
    head, clone = subject.change(subject.base, {"contract.txt": "a"}), subject.forge.clone
    first, again = (subject.merge(head, subject.base) for _ in range(2))
    assert first == again == Landed(subject.forge.fetch(subject.target))
    assert clone.tree_id(first.commit) == clone.tree_id(head)


def test_nothing_is_merged_onto_a_target_that_has_moved(subject):
    ours, theirs = (subject.change(subject.base, {f"contract-{name}.txt": name}) for name in "ab")
    landed = subject.merge(theirs, subject.base, f"{subject.name}-other").commit
    assert subject.merge(ours, subject.base) == BaseMoved(landed)
    assert subject.forge.fetch(subject.target) == landed
