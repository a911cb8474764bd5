"""Settings are checked early, and nothing but them decides what a call carries."""

import subprocess
import sys

import pytest

from darkfactory.adapters.model.access import ModelAccess, bedrock_model_id, plain_model_name
from darkfactory.core.pricing import Usage
from tests.support.model_calls import MODEL, both_providers, call, failure_of, request
from tests.support.model_server import API_KEY, AWS_KEY_ID, ModelServer

BEDROCK = {"provider": "bedrock", "aws_region": "us-east-1"}
PROFILE_ARN = f"arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.anthropic.{MODEL}"
OPAQUE_ARN = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc123"


def test_pasted_whitespace_is_dropped(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", f" {API_KEY}\r\n")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", " ")
    access = ModelAccess.from_environment()
    assert (access.secrets(), access.base_url, access.problem()) == ([API_KEY], None, None)
    assert API_KEY not in repr(access) + access.model_dump_json()


def test_an_empty_environment_asks_for_a_key():
    assert "Set ANTHROPIC_API_KEY" in ModelAccess.from_environment().problem()


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ({"api_key": "two words"}, "Copy it"),
        ({"api_key": "“quoted”"}, "Copy it"),
        ({"api_key": API_KEY, "base_url": "gateway.example.com"}, "ANTHROPIC_BASE_URL"),
        ({"api_key": API_KEY, "base_url": "http://gateway.example.com:port"}, "ANTHROPIC_BASE_URL"),
        ({"provider": "bedrock"}, "Set aws_region"),
        (BEDROCK | {"aws_region": "US East"}, "Set aws_region"),
        (BEDROCK | {"aws_access_key_id": AWS_KEY_ID}, "Set both"),
        (BEDROCK | {"aws_session_token": "dummy-token"}, "Set both"),
    ],
)
def test_a_problem_names_its_fix(settings, fix):
    assert fix in ModelAccess(**settings).problem()


def test_every_secret_is_listed():
    access = ModelAccess(api_key="one", aws_secret_access_key="two", aws_session_token="three")
    assert access.secrets() == ["one", "two", "three"]


@pytest.mark.parametrize(
    ("model", "plain"),
    [
        (f"global.anthropic.{MODEL}", MODEL),
        (f"anthropic.{MODEL}-v1:0", MODEL),
        (PROFILE_ARN, MODEL),
        (OPAQUE_ARN, OPAQUE_ARN),
    ],
)
def test_a_bedrock_id_is_called_as_it_is_and_priced_by_its_plain_name(model, plain):
    with ModelServer(lambda _: ["Hi"], bedrock=True) as server:
        call(server.access, request(model=model))
    assert server.requests[0]["model"] == model
    assert plain_model_name(model) == plain


def test_a_plain_name_survives_the_round_trip():
    assert plain_model_name(MODEL) == plain_model_name(bedrock_model_id(MODEL)) == MODEL


@both_providers
def test_the_environment_adds_nothing_to_explicit_access(bedrock, monkeypatch):
    with ModelServer(lambda _: ["Hi"], bedrock=bedrock) as server, ModelServer(lambda _: ["Hi"]) as decoy:
        for name in (
            "ANTHROPIC_API_KEY",
            "ANTHROPIC_AUTH_TOKEN",
            "AWS_BEARER_TOKEN_BEDROCK",
            "AWS_SESSION_TOKEN",
        ):
            monkeypatch.setenv(name, "ambient")
        for name in ("ANTHROPIC_BASE_URL", "ANTHROPIC_BEDROCK_BASE_URL", "http_proxy"):
            monkeypatch.setenv(name, decoy.url)
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: ambient\nAuthorization: ambient")
        call(server.access)
    assert "ambient" not in str(server.headers[0])
    assert decoy.requests == []


def test_an_ambient_token_does_not_stand_in_for_a_missing_key(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", API_KEY)
    with ModelServer(lambda _: ["Hi"]) as server:
        failure = failure_of(ModelAccess(base_url=server.url))
    assert (failure.cause, failure.usage, server.requests) == ("configuration", Usage(), [])


@pytest.fixture
def aws_profiles(tmp_path, monkeypatch):
    keys = f"aws_access_key_id = {AWS_KEY_ID}\naws_secret_access_key = {API_KEY}\n"
    (tmp_path / "config").write_text(f"[profile team]\nregion = eu-west-1\n{keys}[profile nowhere]\n{keys}")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))


def test_an_aws_profile_gives_keys_and_region(aws_profiles):
    with ModelServer(lambda _: ["Hi"], bedrock=True) as server:
        call(ModelAccess(provider="bedrock", aws_profile="team", base_url=server.url))
    assert "/eu-west-1/bedrock/" in server.headers[0]["authorization"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"aws_profile": "nowhere"}, "Set aws_region"),
        ({"aws_profile": "absent"}, "(absent) could not be found"),
        ({"aws_profile": "absent", "aws_region": "us-east-1"}, "Check the AWS credentials"),
    ],
)
def test_an_unusable_aws_profile_is_a_matter_of_configuration(aws_profiles, settings, words):
    with ModelServer(lambda _: ["Hi"], bedrock=True) as server:
        failure = failure_of(ModelAccess(provider="bedrock", base_url=server.url, **settings))
    assert (failure.cause, failure.usage, server.requests) == ("configuration", Usage(), [])
    assert words in str(failure)


def test_settings_and_masking_load_without_the_sdk():
    modules = "darkfactory.adapters.model.access, darkfactory.adapters.masking"
    check = f"import sys, {modules}; sys.exit('anthropic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
