"""The operator's settings, as the environment gives them."""

from dataclasses import replace

import pytest

from darkfactory.actions.home import Home
from darkfactory.actions.settings import operator_from_environment
from darkfactory.adapters.model.access import ModelAccess
from darkfactory.core.errors import InputError


def test_one_role_can_be_changed_and_a_run_has_a_limit_by_default(monkeypatch):
    monkeypatch.setenv("DARKFACTORY_POLICY__ROLES__CODER__EFFORT", "high")
    policy = operator_from_environment().policy
    assert (policy.role("coder").effort, policy.role("planner").effort) == ("high", None)
    assert policy.role("coder").model == policy.model
    assert policy.run_usd == 50


def test_the_usual_key_goes_with_other_model_settings_but_not_to_bedrock(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("DARKFACTORY_MODEL__BASE_URL", "http://127.0.0.1:2")
    model = operator_from_environment().model
    assert (model.secrets(), model.base_url) == (["dummy-key"], "http://127.0.0.1:2")

    monkeypatch.setenv("DARKFACTORY_MODEL__PROVIDER", "bedrock")
    monkeypatch.delenv("DARKFACTORY_MODEL__BASE_URL")
    model = operator_from_environment().model
    assert (model.api_key, model.base_url) == (None, None)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("POLICY__RUN_USD", "0", "DARKFACTORY_POLICY__RUN_USD: Input should be greater than 0"),
        ("POLICY__RUN_USD", "inf", "DARKFACTORY_POLICY__RUN_USD: Input should be a finite number"),
        ("POLICY__RUN_DOLLARS", "5", "DARKFACTORY_POLICY__RUN_DOLLARS: no such field"),
        ("POLICY__PRICES", '{"m": {"input": -1, "output": 1, "cache_read": 1}}', "INPUT: Input should be"),
        ("MODEL", "claude-opus-5-6", "as in DARKFACTORY_POLICY__MODEL="),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, name, value, message):
    monkeypatch.setenv(f"DARKFACTORY_{name}", value)
    with pytest.raises(InputError, match=message):
        operator_from_environment()


def test_the_data_folder_is_private_and_an_unusable_one_is_explained(tmp_path):
    assert Home(tmp_path / "new" / "home").path.stat().st_mode & 0o777 == 0o700
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Set DARKFACTORY_HOME"):
        Home(tmp_path / "file")


def test_a_pasted_secret_of_the_operators_is_not_stored(world, monkeypatch):
    monkeypatch.setenv("DARKFACTORY_GITLAB", '{"merge_token": "no-known-shape-1"}')
    monkeypatch.setenv("DARKFACTORY_MODEL__API_KEY", "no-known-shape-2")
    world.start(request="Use no-known-shape-1").direct("steer", "Or no-known-shape-2")

    assert "no-known-shape" not in repr(world.run.events) and "Or [masked]" in repr(world.run.events)


def test_nor_is_one_that_only_a_block_holds(world):
    world.home.adopt(replace(operator_from_environment(), model=ModelAccess(api_key="no-known-shape")))
    world.start(request="Use no-known-shape").direct("steer", "Or no-known-shape")

    assert "no-known-shape" not in repr(world.run.events) and "Or [masked]" in repr(world.run.events)
