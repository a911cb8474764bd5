import pytest

from darkfactory.core.facts import PipelineRan
from tests.support.cast import last_heard, review, submit
from tests.support.gitlab import Job, Lag
from tests.support.hosted import CI

IMPATIENT = {"gitlab": {"pipeline_seconds": 1}}


def failing_while(world, path, **job):
    red = Job("test", "failed", "script_failure", log="\x1b[31massert 1 == 2\x1b[0m", **job)
    world.project.ci = lambda ref, sha, attempt: [
        red if world.project.read(sha, path) == "bad\n" else Job("test")
    ]


@pytest.mark.parametrize("mode", ["branch", "merge_request", "merged_results"])
def test_a_failed_jobs_log_goes_back_to_the_coder(world, cast, mode):
    cast.will("coder", submit({"a.py": "bad\n"}), submit({"a.py": "good\n"}))
    world.gitlab.faults.head_lag = Lag(seconds=0.3)
    failing_while(world.host(CI, ci_mode=mode, only_allow_merge_if_pipeline_succeeds=True), "a.py")

    assert "The pipeline passed" in world.start().until("merge").text
    assert "\nassert 1 == 2" in last_heard(cast.requests["coder"][1])
    assert world.status.tasks[0].attempts == 2 and len(world.task_requests) == 1


def test_a_runner_failure_is_retried_and_not_charged(world, cast):
    lost = Job("test", "failed", "runner_system_failure")
    world.host(CI).project.ci = lambda ref, sha, attempt: [lost if attempt == 1 else Job("test")]
    world.start().until("merge")
    assert world.status.tasks[0].attempts == 1 and len(cast.requests["coder"]) == 1


def test_a_runner_that_keeps_failing_is_put_to_a_person(world, cast):
    world.host(CI).project.ci = lambda *_: [Job("test", "failed", "stuck_or_timeout_failure")]
    assert "keeps failing with stuck_or_timeout_failure" in world.start().until("failure").text
    assert len(cast.requests["coder"]) == 1


def test_a_job_that_fails_on_the_base_too_is_not_the_coders_fault(world, cast):
    failing_while(world.host(CI), "old.py")
    world.project.push(world.lead, "main", {"old.py": "bad\n"})
    asking = world.start().until("task")
    assert "as it does on main" in asking.text and len(cast.requests["coder"]) == 1

    for _ in ("the task", "the final head"):
        world.decide("waive", "Known.", waived=("ci-1",))
        world.settle()
    assert "FAILED, and that was waived" in world.until("merge").text


def test_a_pipeline_that_never_ends_is_no_pass(world):
    asking = world.host(CI, hold_pipelines=True).start(policy=IMPATIENT).until("failure")
    assert "has not finished" in asking.text and world.task_requests[0].state == "opened"


def test_late_ci_is_waited_for_and_our_status_never_stands_in_for_it(world):
    world.gitlab.faults.pipeline_lag = Lag(seconds=1)
    world.host(CI).start().until("merge")

    assert all(each.id for each in world.facts(PipelineRan))
    assert [each.source for each in world.project.pipelines if each.source == "external"] == []
    [ours] = [b for each in world.project.pipelines for b in each.latest if b.name == "darkfactory/reviews"]
    assert ours.status == "success" and ours.pipeline.sha == world.run.tasks[0].head


def test_rules_that_start_no_pipeline_are_noticed(world):
    world.host(CI).project.ci = lambda *_: None
    assert "starts no pipeline" in world.start().until("merge").text
    assert world.project.pipelines == []


def test_a_project_that_requires_a_pipeline_is_not_merged_without_one(world):
    world.host(CI, only_allow_merge_if_pipeline_succeeds=True).project.ci = lambda *_: None
    assert "No pipeline has started" in world.start(policy=IMPATIENT).until("failure").text


def test_broken_ci_configuration_is_a_failure(world, cast):
    cast.will("coder", submit({"a.py": "bad\n"}), submit({"a.py": "good\n"}))
    project = world.host(CI).project
    project.ci = lambda ref, sha, _: (
        "jobs config is invalid" if project.read(sha, "a.py") == "bad\n" else [Job("t")]
    )
    world.start().until("merge")
    assert "jobs config is invalid" in last_heard(cast.requests["coder"][1])


def test_a_rejected_head_does_not_wait_for_its_pipeline(world, cast):
    def reject(_):
        world.project.settings.hold_pipelines = False
        return review(("major", "No."))

    cast.will("code_reviewer", reject)
    world.host(CI, hold_pipelines=True).start().until("merge")
    assert world.run.tasks[0].attempts[0].pipeline is None


def test_a_final_pipeline_that_fails_becomes_a_task_and_keeps_the_draft(world, cast):
    drafts = []

    def ci(ref, sha, attempt):
        broken = ref.endswith("integration") and world.project.read(sha, "fix.py") is None
        return [Job("deploy", "failed", "script_failure", log="no manifest") if broken else Job("deploy")]

    def fix(_):
        drafts.append(world.final.draft)
        return submit({"fix.py": "1\n"})

    cast.will("coder", submit({"a.py": "1\n"}), fix)
    world.host(CI).project.ci = ci
    world.start().until("merge")
    assert "no manifest" in last_heard(cast.requests["coder"][1])
    assert drafts == [True] and not world.final.draft
