"""The operator's environments: from variables and blocks, and which one a repository gets."""

import json

import pytest

from darkfactory.actions.settings import operator_from_environment
from darkfactory.adapters.environments.settings import address_from, chosen_for
from darkfactory.core.errors import InputError
from darkfactory.core.sources import Source
from tests.environments.visitor import environments

PIPELINE = {"kind": "pipeline", "repositories": ["acme"], "url": "https://uat.example.com"}
AWS = {"kind": "aws", "role_arn": "arn:aws:iam::222222222222:role/uat", "region": "eu-west-1"}
AWS |= {"cluster": "uat", "service": "web"}


def source(repo, project=""):
    return Source(repo=repo, project=project, name="shop", branch="main", commit="0")


def test_the_most_specific_entry_wins_and_a_tie_is_refused():
    known = environments(group=PIPELINE, own={"kind": "local", "repositories": ["Acme/shop/", "/srv/blog"]})
    assert chosen_for(source("gitlab:", "acme/Shop"), known) is known["own"]
    assert chosen_for(source("gitlab:", "acme/shopping"), known) is known["group"]
    assert chosen_for(source("/srv/blog"), known) is known["own"]
    for unlisted in (source("gitlab:", "other/acme"), source("/srv/acme"), source("/srv/blogs")):
        assert chosen_for(unlisted, known).repositories == (unlisted.repo,)
    with pytest.raises(InputError, match="one and two both list shop"):
        chosen_for(source("gitlab:", "acme/shop"), environments(one=PIPELINE, two=PIPELINE))


def test_a_password_can_be_given_apart_and_is_a_secret(monkeypatch):
    monkeypatch.setenv("DARKFACTORY_ENVIRONMENTS", json.dumps({"uat": PIPELINE}))
    monkeypatch.setenv("DARKFACTORY_ENVIRONMENTS__UAT__PASSWORDS__ADMIN", "12345678")
    operator = operator_from_environment()
    assert "12345678" in operator.secrets() and "12345678" not in repr(operator)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"kind": "heroku"}, "'local', 'pipeline', 'aws'"),
        ({"repositories": []}, "UAT__REPOSITORIES: .*at least 1"),
        ({"url": "https://me:hunter22@uat.example.com"}, "UAT__URL: give a web address without credentials"),
        ({"url": "https://*.com"}, "your own domain"),
        ({"url": "https://{commit}.example.com"}, "may use only {run}, {slug}"),
        ({"url": "https://{run}.example.com"}, "branch must use {run}"),
        ({"branch": "review/{run}"}, "url must use {run} or {slug}"),
        ({"gitlab_environment": ""}, "must name the environment"),
        ({"origins": ["https://login.example.com/start"]}, "a scheme and a host alone"),
        ({"passwords": {"admin": "abc"}}, "could not be masked"),
        (AWS | {"image_tag": "latest"}, "must hold {commit}"),
        (AWS | {"image_tag": "{commit:.4}"}, "first 7 characters"),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, wrong, message):
    monkeypatch.setenv("DARKFACTORY_ENVIRONMENTS", json.dumps({"uat": PIPELINE | wrong}))
    with pytest.raises(InputError, match=message) as raised:
        operator_from_environment()
    assert "hunter22" not in str(raised.value)


@pytest.mark.parametrize(
    ("reported", "taken"),
    [
        ("https://a-1.review.example.com/start?x", "https://a-1.review.example.com"),
        ("http://a.review.example.com", None),
        ("https://a.review.example.com.other.example", None),
        ("https://a.review.example.com@other.example", None),
        ("https://other.example/.review.example.com", None),
        ("", None),
    ],
)
def test_gitlab_fills_in_only_the_wildcard(reported, taken):
    assert address_from("https://*.review.example.com", reported) == taken
