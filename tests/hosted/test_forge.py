"""The GitLab forge alone, against faults that other bots have met in the field."""

import pytest

from darkfactory.adapters.forge.outcomes import BaseMoved, Blocked, Landed
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.adapters.gitlab.client import Client, Refusal
from darkfactory.adapters.gitlab.discovery import projects_at
from darkfactory.adapters.gitlab.merge_requests import Route
from darkfactory.adapters.gitlab.pipelines import STATUS_NAME
from darkfactory.core.errors import Failure
from darkfactory.core.policy import GitLabPolicy
from darkfactory.core.sources import GITLAB
from tests.support.gitlab import Job, Lag
from tests.support.hosted import CI

ROUTE = Route("task", "target")


class Proposal:
    """One commit on a branch, and another branch that the bot may merge it into."""

    def __init__(self, world, files=None, poll_seconds=10, **settings):
        world.connect(poll_seconds=poll_seconds)
        self.world, self.project = world, world.host(files, **settings).project
        self.forge = world.home.gitlab_forge(GITLAB + world.repo)
        self.onto = self.project.branches()["main"]
        self.project.set_branch(world.bot, ROUTE.target, self.onto)
        self.push()

    def push(self, text="first"):
        self.head = self.project.push(self.world.bot, ROUTE.source, {"task.txt": text}, text)

    def open(self):
        self.request = self.forge.merge_requests.open(ROUTE, self.head, "A task", "")
        return self

    def merge(self):
        return self.forge.merge(self.request.iid, ROUTE, self.head, self.onto, "A task")

    def look(self):
        return self.forge.pipelines.look(ROUTE.source, self.head, self.request)

    def landed(self):
        return Landed(self.project.branches()[ROUTE.target])

    def answers(self, method, ending):
        requests = self.world.gitlab.requests
        return [each.status for each in requests if each.method == method and each.path.endswith(ending)]


def test_a_branch_that_gitlab_does_not_see_yet_is_waited_for(world):
    world.gitlab.faults.branch_lag = Lag(requests=4)
    assert Proposal(world).open().answers("POST", "/merge_requests")[-2:] == [400, 201]


def test_a_branch_that_stays_unseen_leaves_the_step_to_be_resumed(world):
    world.gitlab.faults.branch_lag = Lag(seconds=600)
    proposal = Proposal(world, poll_seconds=0.01)
    with pytest.raises(Failure, match="cannot see task") as failure:
        proposal.open()
    world.gitlab.settle()
    assert failure.value.cause == "transient" and proposal.open().request.state == "opened"


@pytest.mark.parametrize("mode", ["merge_request", "merged_results"])
def test_the_pipeline_of_the_commit_before_is_not_taken_for_this_ones(world, mode):
    proposal = Proposal(world, CI, ci_mode=mode).open()
    before = proposal.look()
    world.gitlab.faults.head_lag = Lag(seconds=600)
    proposal.push("second")
    assert (before.state, proposal.look().state) == ("passed", "absent")
    world.gitlab.settle()
    assert proposal.look().state == "passed" and proposal.look().id != before.id


def test_a_405_with_no_blocker_is_tried_again(world):
    world.gitlab.faults.early_merges = 1
    proposal = Proposal(world).open()
    assert proposal.merge() == proposal.landed() and proposal.answers("PUT", "/merge") == [405, 200]
    assert {each.body["sha"] for each in world.gitlab.requests if each.method == "PUT"} == {proposal.head}


def test_our_own_status_is_no_pipeline(world):
    proposal = Proposal(world).open()
    statuses = proposal.forge.project.commits.get(proposal.head, lazy=True).statuses
    statuses.create({"state": "success", "name": STATUS_NAME})
    assert [each.status for each in proposal.project.pipelines] == ["success"]
    assert proposal.look().state == "absent"
    statuses.create({"state": "success", "name": "jenkins"})
    assert proposal.look().state == "passed"


def test_a_status_that_is_refused_or_has_been_reached_is_let_be(world):
    proposal = Proposal(world, CI).open()
    world.gitlab.faults.fail(400, method="POST", path="/statuses/")
    for _ in range(3):
        proposal.forge.pipelines.report(proposal.look().id, proposal.head)
    assert proposal.answers("POST", proposal.head) == [400, 201]


@pytest.mark.parametrize("squash", ["never", "always"])
def test_what_a_fast_forward_landed_is_found_beneath_later_commits(world, squash):
    proposal = Proposal(world, merge_method="ff", automatic_rebase=True, squash_option=squash).open()
    world.project.push(world.dev, ROUTE.target, {"before.txt": "1"})
    proposal.forge.head(ROUTE.source)
    landed = world.project.merge_requests[0].merge(world.dev)
    world.project.push(world.dev, ROUTE.target, {"after.txt": "2"})
    assert landed != proposal.head and proposal.merge() == Landed(landed)


def test_a_merge_that_git_does_not_show_has_not_landed(world):
    proposal = Proposal(world).open()
    proposal.merge()
    world.project.set_branch(world.dev, ROUTE.target, proposal.onto)
    with pytest.raises(Failure, match="does not show the merge"):
        proposal.forge.landing_of(proposal.forge.merge_requests.get(1), ROUTE.target, proposal.onto)


def test_a_request_that_appears_between_the_look_and_the_creation_is_adopted(world):
    proposal, gitlab = Proposal(world), world.gitlab
    assert proposal.forge.merge_requests
    gitlab.clock.later(lambda: world.project.open_merge_request(world.bot, "task", "target", "Twin"), 1)
    assert proposal.open().request.title == "Twin" and proposal.answers("POST", "/merge_requests") == [409]


def test_someone_elses_duplicate_is_not_adopted(world):
    proposal = Proposal(world)
    world.project.open_merge_request(world.dev, ROUTE.source, ROUTE.target, "Theirs")
    with pytest.raises(Failure, match="Someone else has opened a merge request from task"):
        proposal.open()


def test_a_stale_head_is_waited_for_and_a_moved_one_is_not_merged(world):
    proposal = Proposal(world).open()
    world.gitlab.faults.head_lag = Lag(requests=2)
    proposal.push("second")

    def rebase():
        world.gitlab.faults.head_lag = 0
        world.project.push(world.dev, ROUTE.source, {"task.txt": "rebased"}, start="main")
        world.gitlab.settle()

    world.gitlab.faults.before_next_merge(rebase)
    assert proposal.merge() == BaseMoved(proposal.onto) and proposal.answers("PUT", "/merge") == [409]


def test_a_pipeline_that_is_not_linked_yet_blocks_nothing(world):
    world.gitlab.faults.pipeline_lag = Lag(requests=5)
    proposal = Proposal(world, CI, only_allow_merge_if_pipeline_succeeds=True).open()
    assert proposal.forge.merge_requests.get(1).detailed_merge_status == "ci_must_pass"
    assert proposal.merge() == proposal.landed()


def test_a_pipeline_that_never_comes_blocks_the_merge(world):
    proposal = Proposal(world, poll_seconds=0.01, only_allow_merge_if_pipeline_succeeds=True).open()
    proposal.forge.merge_requests.get(1)
    assert "requires a successful pipeline" in proposal.merge().reason


def test_ci_that_needs_no_file_is_known_by_the_base_branchs_pipelines(world):
    forge, base = (proposal := Proposal(world)).forge, proposal.onto
    assert not forge.runs_ci(forge.fetch("task"), "main")
    world.connect(token=world.lead.token)
    jenkins = world.home.gitlab_forge(forge.repo).project.commits.get(base, lazy=True)
    jenkins.statuses.create({"state": "success", "name": "jenkins", "ref": "main"})
    assert forge.runs_ci(proposal.head, "main") and not forge.pipelines.expected("task")


def test_a_job_that_may_fail_holds_nothing_up(world):
    proposal = Proposal(world, CI)
    world.project.ci = lambda *_: [Job("test", "failed", "script_failure", allow_failure=True)]
    proposal.push("second")
    assert proposal.open().look().state == "passed"


def test_a_job_whose_log_is_gone_still_fails(world):
    proposal = Proposal(world, CI)
    world.project.ci = lambda *_: [Job("test", "failed", "script_failure")]
    proposal.push("second")
    world.gitlab.faults.fail(404, path="/trace$")
    assert proposal.open().look().failures == {"test": ""}


def test_nothing_lands_by_a_push(world):
    proposal = Proposal(world)
    assert isinstance(proposal.forge.land(ROUTE.target, proposal.head, proposal.onto), Blocked)
    assert proposal.landed() == Landed(proposal.onto)


def test_a_bot_with_no_email_commits_under_its_private_address(world):
    world.bot.email = ""
    forge = (proposal := Proposal(world)).forge
    commit = forge.commit(forge.clone.tree_id(forge.fetch("main")), [proposal.onto], "Nothing")
    address = forge.clone.git.line("log", "-1", "--format=%ae", commit)
    assert address == f"{world.bot.id}-factory@users.noreply.127.0.0.1"


def test_only_gitlabs_word_on_the_thing_itself_means_deleted(world):
    forge = Proposal(world).forge
    assert not forge.issue_thread(7).exists()
    world.gitlab.faults.fail(404, path="/discussions$")
    with pytest.raises(Refusal):
        forge.issue_thread(7).exists()
    world.gitlab.group("acme").remove_member(world.bot)
    with pytest.raises(Refusal, match="Project Not Found"):
        forge.issue_thread(7).exists()


def test_without_an_address_it_says_how_to_give_one():
    with pytest.raises(Failure, match="Set GITLAB_URL"):
        projects_at(Client(GitLabAccess(), None), "acme", [])


@pytest.mark.parametrize(
    ("said", "cause"), [("Resource lock", "transient"), ("already exists: unlock-door", "configuration")]
)
def test_only_a_contended_409_is_tried_again(said, cause):
    assert Refusal(409, "POST /x", said).cause == cause


@pytest.mark.parametrize(
    ("address", "path"),
    [
        ("ssh://git@GitLab.example:2222/acme/shop.git", "acme/shop"),
        ("git@gitlab.example:acme/shop.git", "acme/shop"),
        ("https://gitlab.example/root/acme/shop", "acme/shop"),
        ("https://gitlab.example/rooted/shop", None),
        ("git@gitlabxexample:acme/shop.git", None),
    ],
)
def test_an_address_is_this_servers_or_not(address, path):
    assert GitLabAccess(url="https://gitlab.example/root").path_of(address) == path


@pytest.mark.parametrize(
    ("repo", "project", "approvers"),
    [
        ("", "Acme/blog", ("dev",)),
        ("", "acme/shop/till", ("lead",)),
        ("", "forks/acme/shop", ()),
        ("", "acme-labs/shop", ()),
        ("git@another-name.example:acme/shop.git", "", ("lead",)),
        ("/srv/acme/shop", "", ()),
    ],
)
def test_approvers_are_those_of_the_nearest_group(repo, project, approvers):
    policy = GitLabPolicy(approvers={"acme": ("dev",), "acme/shop": ("lead",)})
    assert policy.approvers_of(repo, project) == approvers
