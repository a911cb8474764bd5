"""Following a commit into an ECS service, with boto3 against moto."""

import time

import pytest

from darkfactory.actions.workspace import Broken
from darkfactory.adapters.environments.ecs import EcsService
from darkfactory.adapters.environments.settings import AwsSettings
from darkfactory.core.errors import Failure
from tests.environments.site import PASSWORD
from tests.environments.visitor import Visitor
from tests.support import aws
from tests.support.loopback import serving

NEW, OLD = "a" * 40, "b" * 40
ROLLING_BACK = "(service web) rolling back to deployment ecs-svc/1."


def service_of(ecs, **more):
    return EcsService(
        AwsSettings(repositories=["acme"], url="http://127.0.0.1:1", **ecs.settings | more), "r1"
    )


def test_only_a_finished_rollout_of_that_commit_is_live(ecs):
    service, since, new, old = service_of(ecs), time.time() - 1, ecs.deployment(NEW), ecs.deployment(OLD)
    starting, leaving = new | {"rolloutState": "IN_PROGRESS"}, old | {"status": "ACTIVE"}
    failed = new | {"status": "ACTIVE", "rolloutState": "FAILED", "rolloutStateReason": "circuit breaker"}
    for deployments, state, detail in [
        ([old], "waiting", "web:git-bbbbbbbb, not the tag git-aaaaaaaa"),
        ([starting], "waiting", "has not finished"),
        ([new, leaving], "waiting", "has not finished"),
        ([new | {"runningCount": 1}], "waiting", "1 of 2 tasks"),
        ([new | {"runningCount": 0, "desiredCount": 0}], "waiting", "0 of 0 tasks"),
        ([old, new | {"status": "ACTIVE"}], "waiting", "web runs"),
        ([starting | {"failedTasks": 3}, leaving], "failed", "could not start aaaaaaaaaaaa"),
        ([old, failed], "failed", "circuit breaker"),
        ([new], "live", new["id"]),
    ]:
        ecs.shows(*deployments)
        seen = service.look(NEW, since)
        assert seen.state == state and detail in seen.detail, (deployments, seen)

    ecs.shows(old, failed)
    ecs.says(ROLLING_BACK)
    assert service.look(NEW, time.time() + 1).state == "waiting", "those were an earlier try's"


def test_a_wrong_service_cluster_or_role_is_named(ecs, monkeypatch):
    assert "has no service shop" in service_of(ecs, service="shop").look(NEW, 0).detail
    with pytest.raises(Failure, match="Check the region and the cluster"):
        service_of(ecs, cluster="other").look(NEW, 0)

    denied = "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>"
    with serving(lambda _: (403, {}, denied)) as sts:
        aws.use(monkeypatch, sts.url)
        with pytest.raises(Failure, match=r"cannot be assumed.*trust policy") as raised:
            service_of(ecs, external_id="agreed").look(NEW, 0)
    assert raised.value.cause == "configuration" and "ExternalId=agreed" in sts.requests[0].body


def test_a_change_that_ecs_rolls_back_is_to_blame(site, ecs):
    def roll_out(commit):
        ecs.says(ROLLING_BACK) if site.has(commit, "crash") else ecs.rolls_out(commit)

    site.rolled_out = roll_out
    ecs.logs(f"cannot sign in with {PASSWORD}")
    run = Visitor(site, {"crash": ""}, **ecs.settings, passwords={"admin": PASSWORD})
    with pytest.raises(Broken, match=r"(?s)rolled it back.*rolling back.*cannot sign in with \[masked\]"):
        run.visit()
    assert site.asked == [run.head, run.base, run.head]


def test_the_rollout_is_waited_for_and_must_last_through_the_test(site, ecs):
    reset = 'echo "$AWS_REGION $AWS_SECRET_ACCESS_KEY $AWS_SESSION_TOKEN"; exit 1'
    run = Visitor(site, **ecs.settings, gitlab_environment="", reset=reset)
    visiting = run.waits("not the tag")
    ecs.rolls_out(run.head)
    assert f"{aws.REGION} [masked] [masked]\n" in str(visiting.exception())

    del run.settings["reset"]
    with pytest.raises(Failure, match="changed during the test"), run.open() as place, place.fresh("clean"):
        ecs.rolls_out(run.base)
