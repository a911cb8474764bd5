"""The test server: pipelines, statuses and deployments."""

from tests.support.gitlab import Job


def head_pipeline(shop):
    return shop.get("merge_requests/1")["head_pipeline"]


def test_without_a_configuration_no_pipeline_runs(shop):
    shop.propose()
    assert shop.get("pipelines") == []
    assert shop.get("ci/lint")["errors"] == ["Please provide content of .gitlab-ci.yml"]


def test_a_held_pipeline_fails_shows_its_log_and_passes_when_retried(shop):
    def ci(_ref, _sha, attempt):
        test = Job("test", "failed", "runner_system_failure", "no space") if attempt == 1 else Job("test")
        return [test, Job("style", "failed", allow_failure=True)]

    shop.use_ci(ci)
    shop.settings.hold_pipelines = shop.settings.only_allow_merge_if_pipeline_succeeds = True
    request = shop.propose()
    assert shop.status(request) == "ci_still_running"
    request.head_pipeline.finish()
    assert shop.status(request) == "ci_must_pass"

    pipeline = shop.api.pipelines.get(head_pipeline(shop)["id"])
    _, failed = pipeline.jobs.list(scope=["failed"])
    job = shop.api.jobs.get(failed.id)
    assert job.failure_reason == "runner_system_failure"
    assert all(part in job.trace() for part in (b"no space", b"\x1b[31;1m", b"section_start:"))
    shop.settings.hold_pipelines = False
    job.retry()
    assert shop.http("POST", f"jobs/{failed.id}/retry").status_code == 403
    assert (len(pipeline.jobs.list()), len(pipeline.jobs.list(include_retried=True))) == (2, 3)
    assert shop.status(request) == "mergeable"


def test_a_merged_results_pipeline_runs_on_a_temporary_merge(shop):
    shop.use_ci()
    shop.settings.ci_mode = "merged_results"
    request = shop.propose()
    pipeline = head_pipeline(shop)
    assert (pipeline["ref"], pipeline["source"]) == ("refs/merge-requests/1/merge", "merge_request_event")
    assert shop.api.commits.get(pipeline["sha"]).parent_ids == [shop.project.branches()["work"], request.sha]
    assert shop.get(f"pipelines?sha={request.sha}") == []
    refused = shop.http("POST", f"statuses/{request.sha}", state="success", pipeline_id=pipeline["id"])
    assert refused.status_code == 404


def test_a_merge_request_pipeline_outranks_a_branch_pipeline(shop):
    shop.use_ci()
    shop.settings.ci_mode = "both"
    shop.propose()
    assert [it["source"] for it in shop.get("merge_requests/1/pipelines")] == ["merge_request_event", "push"]
    assert head_pipeline(shop)["ref"] == "refs/merge-requests/1/head"


def test_rules_that_create_no_pipeline_leave_a_stale_one_and_show_in_a_dry_run(shop):
    shop.use_ci()
    request = shop.propose()
    old = request.sha
    lint = "ci/lint?dry_run=true&content_ref=task&dry_run_ref=task"
    assert shop.get(lint)["valid"]
    shop.project.ci = lambda *_: None
    shop.project.push(shop.bot, "task", {"b": "b"})
    assert head_pipeline(shop)["sha"] == old != request.sha
    assert "workflow:rules" in shop.get(lint)["errors"][0]
    assert shop.get("ci/lint")["valid"]


def test_a_skipped_pipeline_passes_only_where_allowed(shop):
    shop.use_ci()
    shop.settings.only_allow_merge_if_pipeline_succeeds = True
    request = shop.propose(message="Add a file [Skip CI]")
    assert (head_pipeline(shop)["status"], shop.status(request)) == ("skipped", "ci_must_pass")
    shop.settings.allow_merge_on_skipped_pipeline = True
    assert shop.status(request) == "mergeable"


def test_a_failure_behind_a_bridge_is_in_the_child_pipeline(shop):
    shop.use_ci(
        lambda _ref, _sha, attempt: [
            Job("all", downstream=[Job("deep", "success" if attempt > 1 else "failed")])
        ]
    )
    shop.propose()
    pipeline = shop.api.pipelines.get(head_pipeline(shop)["id"])
    assert (pipeline.status, pipeline.jobs.list()) == ("failed", [])
    child = pipeline.bridges.list()[0].downstream_pipeline
    assert [it["name"] for it in shop.get(f"pipelines/{child['id']}/jobs")] == ["deep"]
    pipeline.retry()
    assert head_pipeline(shop)["status"] == "success"


def test_an_early_status_makes_a_pipeline_that_passes_for_ci(shop):
    shop.use_ci(lambda *_: [Job("test", "failed")])
    shop.settings.only_allow_merge_if_pipeline_succeeds = True
    shop.faults.pipeline_lag = 50
    request = shop.propose()
    shop.http("POST", f"statuses/{request.sha}", state="success", name="review")
    assert (head_pipeline(shop)["source"], shop.status(request)) == ("external", "mergeable")
    shop.server.settle()
    assert shop.status(request) == "ci_must_pass"


def test_a_pending_status_holds_the_pipeline_and_cannot_be_repeated(shop):
    shop.use_ci()
    request = shop.propose()

    def post(state):
        return shop.http("POST", f"statuses/{request.sha}", state=state, name="review")

    assert post("pending").json()["pipeline_id"] == head_pipeline(shop)["id"]
    assert head_pipeline(shop)["status"] == "running"
    assert "Cannot transition status" in post("pending").json()["message"]
    assert post("success").json()["id"] != post("success").json()["id"]
    statuses = f"repository/commits/{request.sha}/statuses"
    assert [it["name"] for it in shop.get(statuses)] == ["test", "review"]
    assert len(shop.get(f"{statuses}?all=true")) == 3


def test_an_environment_hides_a_failed_deployment(shop):
    good = shop.project.deploy(shop.maria, "uat", "main")
    shop.project.deploy(shop.maria, "uat", "work", status="failed")
    assert [it.status for it in shop.api.deployments.list(environment="uat")] == ["success", "failed"]
    (environment,) = shop.api.environments.list(name="uat")
    assert shop.api.environments.get(environment.id).last_deployment["id"] == good.id
    assert shop.http("GET", "deployments?updated_after=2020-01-01").status_code == 400
