"""Every setting that takes a web address reads it in the same way."""

import pytest
from pydantic import ValidationError

from darkfactory.adapters.addresses import origin_of
from darkfactory.adapters.environments.settings import LocalSettings, PipelineSettings
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.adapters.issues import read_issue
from darkfactory.adapters.model.access import ModelAccess
from darkfactory.adapters.sandbox import SandboxSettings
from darkfactory.core.errors import InputError

WRONG_PORTS = ["http://127.0.0.1:0", "http://127.0.0.1:99999", "http://127.0.0.1:port"]
WRONG = [*WRONG_PORTS, "gitlab.example", "ftp://127.0.0.1", "https://", "https://[::1"]


def test_an_origin_always_has_its_port():
    assert origin_of("HTTPS://Shop.Example/a?b") == origin_of("https://shop.example:443")
    assert origin_of("http://[::1]/").netloc == "[::1]:80"


@pytest.mark.parametrize("address", WRONG)
def test_no_setting_takes_a_malformed_address(address):
    assert "not a web address" in ModelAccess(base_url=address).problem()
    for contract, fields in (
        (GitLabAccess, {"url": address}),
        (SandboxSettings, {"registries": address}),
        (LocalSettings, {"repositories": ["shop"], "origins": [address]}),
        (PipelineSettings, {"repositories": ["shop"], "url": address}),
    ):
        with pytest.raises(ValidationError):
            contract(**fields)


@pytest.mark.parametrize("address", [*WRONG, "https://me:hunter22@gitlab.example"])
def test_a_wrong_gitlab_url_is_named_and_not_quoted(monkeypatch, address):
    monkeypatch.setenv("GITLAB_URL", address)
    with pytest.raises(InputError, match="GITLAB_URL is wrong") as refused:
        GitLabAccess.from_environment()
    assert "hunter22" not in str(refused.value)


@pytest.mark.parametrize("server", WRONG_PORTS)
def test_an_issue_on_a_malformed_server_is_refused(server):
    with pytest.raises(InputError, match="malformed host or port"):
        read_issue(f"{server}/team/shop/-/issues/7", GitLabAccess())
