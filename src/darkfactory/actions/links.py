"""Addresses in the Prefect UI."""

from urllib.parse import urlsplit

from darkfactory.actions.team import Team

EMBEDDED_UI = "/v2"
"""Where the embedded server has its UI. A team's address names its own."""


def run_link(team: Team | None, embedded: str | None, flow_run_id: str | None) -> str:
    """`embedded` is the address of the server of `up`. Without a flow run, it leads to the list of runs."""
    ui = team.url if team else f"{embedded}{EMBEDDED_UI}"
    return f"{ui}/runs/flow-run/{flow_run_id}" if flow_run_id else f"{ui}/runs"


def artifact_link(team: Team | None, artifact_id: str) -> str:
    """For a page of the UI itself. It names no host, since the reader may have come by another."""
    return f"{urlsplit(team.url).path if team else EMBEDDED_UI}/artifacts/artifact/{artifact_id}"
