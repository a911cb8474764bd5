import pytest

from darkfactory.core.facts import Failed, Published
from darkfactory.core.fold_tasks import add_task, publish
from darkfactory.core.results import Task
from darkfactory.core.sources import MergeRequest
from tests.support.cast import call, last_heard, plan, review, submit, task, text_in
from tests.support.hosted import CI

METHODS = [
    {"merge_method": "merge"},
    {"merge_method": "rebase_merge"},
    {"merge_method": "ff"},
    {"merge_method": "merge", "squash_option": "always"},
    {"merge_method": "ff", "squash_option": "always"},
]


def finding(path, line, message):
    found = {"severity": "major", "path": path, "line": line, "message": message}
    return [call("submit_review", verdict="fail", findings=[found])]


@pytest.mark.parametrize("settings", METHODS, ids=lambda settings: "-".join(settings.values()))
def test_every_merge_method_lands_the_reviewed_files_also_after_the_base_moved(world, cast, settings):
    cast.will("planner", plan(task("one"), task("two")))
    cast.will("coder", submit({"one.py": "1\n"}), submit({"two.py": "2\n"}))
    world.host(**settings).start().until("spec")
    world.project.push(world.lead, "main", {"theirs.py": "3\n"})

    run = world.merge_in_gitlab()

    assert [world.project.read("main", name) for name in ("one.py", "two.py", "theirs.py")] == [
        "1\n",
        "2\n",
        "3\n",
    ]
    assert run.landing.verified and run.landing.by == "lead"
    assert [(each.state, each.target_branch) for each in world.task_requests] == [("merged", run.ref())] * 2
    assert list(world.project.branches()) == ["main"]
    assert world.facts(Failed) == []


def test_findings_are_threads_on_the_diff_until_they_are_fixed(world, cast):
    changed = 'def greet():\n    return "Hi"\n'
    cast.will("coder", submit({"greeting.py": changed}), submit({"greeting.py": changed + "# named\n"}))
    cast.will("code_reviewer", finding("greeting.py", 2, "No name."), review(("minor", "Terse.")))
    cast.will("security_reviewer", finding("greeting.py", 1, "Unchecked."))

    world.host(only_allow_merge_if_all_discussions_are_resolved=True).start().until("merge")

    [request] = world.task_requests
    places = {(each.position.get("old_line"), each.position["new_line"]) for each in request.threads}
    assert places == {(None, 2), (1, 1)}
    assert all(each.resolved for each in request.threads) and request.state == "merged"
    first, second = [body for body in world.said(request) if "Verdicts on" in body]
    assert "code reviewer rejects" in first and "code reviewer passes" in second and "Terse." in second


def test_a_position_that_gitlab_refuses_becomes_a_plain_thread(world, cast):
    world.gitlab.faults.refuse_positions = True
    cast.will("code_reviewer", finding("feature_1.py", 1, "Wrong."), finding("nowhere.py", 99, "Lost."))
    world.host().start().until("merge")
    [request] = world.task_requests
    assert [(each.position, each.resolved) for each in request.threads] == [(None, True)] * 2


@pytest.mark.parametrize("old_order", [False, True])
def test_a_push_that_races_the_merge_is_kept_and_reviewed(world, cast, old_order):
    world.gitlab.faults.old_merge_order = old_order
    world.gitlab.faults.before_merge = lambda request: world.project.push(
        world.dev, request.source_branch, {"late.py": "late\n"}
    )
    world.host().start().until("merge")

    assert world.project.read(world.integration, "late.py") == "late\n"
    assert ["late.py" in text_in(each) for each in cast.requests["security_reviewer"]] == [False, True]
    assert world.status.tasks[0].attempts == 1


def test_a_commit_that_gitlab_rebases_the_task_onto_is_judged_before_the_run_goes_on(world, cast):
    world.gitlab.faults.before_merge = lambda request: world.project.push(
        world.dev, request.target_branch, {"slipped.py": "in\n"}
    )
    world.host(merge_method="ff", automatic_rebase=True).start().until("merge")

    assert "slipped.py" in text_in(cast.requests["code_reviewer"][-1])
    assert world.run.head == world.project.branches()[world.integration]
    assert world.project.read(world.integration, "feature_1.py")


def test_a_retargeted_request_is_not_merged(world, cast):
    def retarget(_):
        world.project.push(world.dev, "elsewhere", {"x": "x"})
        world.task_requests[0].retarget(world.dev, "elsewhere")
        return review()

    cast.will("code_reviewer", retarget)
    assert "now targets elsewhere" in world.host().start().until("failure").text
    assert world.project.read("elsewhere", "feature_1.py") is None

    world.task_requests[0].retarget(world.dev, world.integration)
    world.decide("retry")
    world.until("merge")


def test_a_request_that_someone_merges_before_its_verdict_is_still_reworked(world, cast):
    def merge_then_reject(_):
        world.task_requests[0].merge(world.dev)
        return review(("blocking", "Unsafe."))

    cast.will("coder", submit({"a.py": "unsafe\n"}), submit({"a.py": "safe\n"}))
    cast.will("security_reviewer", merge_then_reject)
    world.host().start().until("merge")
    assert world.project.read(world.integration, "a.py") == "safe\n"
    assert "Unsafe." in last_heard(cast.requests["coder"][1])


def test_with_only_a_final_request_approval_rules_catch_no_task(world, cast):
    cast.will("code_reviewer", review(("major", "Again.")))
    world.host(CI, approvals_required=1).start(policy={"gitlab": {"task_merge_requests": False}}).until(
        "merge"
    )
    assert world.task_requests == [] and not world.final.draft
    assert world.status.tasks[0].attempts == 2 and world.run.tasks[0].last.pipeline.id


def test_an_approval_rule_that_catches_a_task_is_put_to_a_person(world):
    assert "needs approvals" in world.host(approvals_required=1).start().until("failure").text
    world.task_requests[0].approve(world.dev)
    world.decide("retry")
    world.until("merge")


def test_names_and_messages_follow_the_templates_that_push_rules_demand(world):
    rules = {
        "commit_message_regex": r"\ASHOP-1 ",
        "branch_name_regex": r"\A(main|bots/)",
        "commit_committer_check": True,
    }
    policy = {
        "commit_template": "SHOP-{issue} {title}\n\n{summary}",
        "gitlab": {"branch_template": "bots/{run}-{name}"},
    }
    world.host(**rules).start_from_issue(policy=policy).until("spec")
    world.project.push(world.lead, "main", {"theirs.py": "3\n"}, "SHOP-1 Move on")
    world.until("merge")
    assert world.final.source_branch == f"bots/{world.id}-integration"


def test_amending_closes_the_active_tasks_request(world, cast):
    def amend(_):
        world.direct("amend", "Greet in French.")
        return review()

    cast.will("code_reviewer", amend)
    world.host().start().until("spec")
    world.decide("approve")
    assert world.settle().asking.topic == "spec"
    assert [each.state for each in world.task_requests] == ["closed"]


def test_a_request_whose_creation_was_never_confirmed_is_closed_with_its_run(world):
    world.gitlab.faults.fail(403, method="POST", path="/merge_requests$", after=True)
    world.host().start().until("failure")
    world.decide("reject")
    world.look()
    assert [each.state for each in world.task_requests] == ["closed"]
    assert set(world.project.branches()) == {"main", world.integration}


def test_a_head_that_needs_no_request_forgets_the_one_before(world):
    run = world.host().start().run
    add_task(run, Task(**task("t1")), "planned")
    for request in (MergeRequest(iid=1, url="!1"), None):
        fact = Published(task="t1", ref="t1", head=run.head, location="t1", integrated=False, request=request)
        publish(run, fact)
        assert run.requests.get("t1") == request
