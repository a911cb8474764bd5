"""Checking an installation."""

from dataclasses import asdict
from textwrap import indent
from typing import Annotated

import typer

from darkfactory.cli.terminal import AsJson, print_json, say

_MARGIN = " " * 21


def doctor(
    repo: Annotated[
        str | None,
        typer.Option(metavar="PATH|URL", help="A working copy, or a GitLab project or group. Default: here."),
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="BRANCH", help="The branch that runs will change.")
    ] = None,
    online: Annotated[
        bool, typer.Option("--online", help="Also ask GitLab and AWS, and each model for one token.")
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check the installation and its settings, and name each fix. It changes nothing."""
    from darkfactory.deployments.checkup import checkup  # slow to import

    findings = []
    for finding in checkup(repo, base, online=online):
        findings.append(finding)
        if not as_json:
            state = "FAILED" if finding.state == "failed" else finding.state
            say(f"{state:7} {finding.check:12} {indent(finding.message, _MARGIN).lstrip()}")
    failed, warnings = (sum(each.state == state for each in findings) for state in ("failed", "warning"))
    ok = not failed and not (strict and warnings)
    if as_json:
        print_json({"ok": ok, "findings": list(map(asdict, findings))})
    else:
        more = "" if online else " `darkfactory doctor --online` also tries the model and GitLab."
        say(f"\n{failed} failed, {warnings} warning{'s' * (warnings != 1)}.{more}")
    raise typer.Exit(0 if ok else 1)
