"""An empty quota holds every run on the key, and one probe frees them all."""

import copy
import time

import pytest

from darkfactory.adapters.model.access import ModelAccess
from darkfactory.core.facts import CreditRestored, Failed
from darkfactory.ledger import holds, notices
from tests.support.cast import call
from tests.support.meddling import when
from tests.support.model_server import API_KEY, NO_CREDIT, OVERLOADED, ApiError
from tests.support.repos import contents


def another(world):
    return copy.copy(world).start()


def probe_with(world):
    world.direct("retry")
    return world.settle()


@pytest.mark.parametrize(
    "sign", [NO_CREDIT, ApiError(429, "rate_limit_error", "Cap", error_code="enforced_spend_limit_reached")]
)
def test_the_first_sign_holds_all_runs_and_one_probe_resumes_them(world, cast, sign):
    cast.will("requirements", sign)
    cast.will("probe", sign, OVERLOADED)
    first, second = world.start(), another(world)
    for each in (first, second):
        each.settle()
        assert each.status.waiting_for == "quota"
        assert "Add credit" in each.facts(Failed)[0].message
    assert len(world.server.requests) == 1

    for _ in range(2):
        probe_with(second)
        assert [each.status.waiting_for for each in (first, second)] == ["quota", "quota"]
    assert sorted(each.run_id for each in notices.due(world.home.ledger.database)) == sorted(
        [first.id, second.id]
    )
    assert probe_with(second).asking.topic == "spec"

    assert world.home.ledger.row(first.id).due_at <= time.time()
    assert first.settle().asking.topic == "spec"
    assert [len(each.facts(CreditRestored)) for each in (first, second)] == [1, 0]
    assert [request["max_tokens"] for request in cast.requests["probe"]] == [1, 1, 1]
    assert not any(API_KEY.encode() in content for content in contents(world.home.path).values())


def test_an_agent_at_work_makes_no_further_call_once_another_run_has_met_the_end(world, cast):
    def meanwhile(_):
        other.settle()
        return [call("list_files")]

    other = another(world.start())
    cast.will("requirements", meanwhile, NO_CREDIT)
    world.settle()
    assert (world.status.waiting_for, len(world.server.requests)) == ("quota", 2)


def test_a_run_that_is_held_just_as_the_hold_is_lifted_does_not_wait(world, cast):
    cast.will("requirements", NO_CREDIT)
    fingerprint = world.server.access.fingerprint()
    when(world, "Stopped (quota)", lambda: holds.lift(world.home.ledger.database, fingerprint))
    assert world.start().settle().asking.topic == "spec"


def test_a_probe_that_finds_the_key_revoked_leads_to_a_person(world, cast):
    revoked = ApiError(401, "authentication_error", "invalid x-api-key")
    cast.will("requirements", NO_CREDIT, revoked)
    cast.will("probe", revoked)
    world.start().settle()
    assert "Set ANTHROPIC_API_KEY" in probe_with(world).asking.text


def test_each_account_has_a_fingerprint_of_its_own():
    bedrock = {"provider": "bedrock", "aws_region": "us-east-1"}
    accounts = [{"api_key": "a"}, {"api_key": "b"}, {"api_key": "a", "base_url": "http://127.0.0.1:1"}]
    accounts += [bedrock, bedrock | {"aws_profile": "a"}, bedrock | {"aws_region": "eu-west-1"}]
    assert len({ModelAccess(**each).fingerprint() for each in accounts * 2}) == len(accounts)
