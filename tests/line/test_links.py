import pytest

from darkfactory.actions.links import artifact_link
from darkfactory.actions.team import Team


@pytest.mark.parametrize(
    ("url", "prefix"),
    [
        (None, "/v2"),
        ("http://127.0.0.1:4200", ""),
        ("https://tools.example/prefect", "/prefect"),
        ("https://cloud.example/account/a/workspace/w", "/account/a/workspace/w"),
    ],
)
def test_a_forms_links_stay_under_the_prefix_of_the_ui(url, prefix):
    team = Team(id="", url=url, pool="", storage="") if url else None
    assert artifact_link(team, "1234") == f"{prefix}/artifacts/artifact/1234"
