"""What a commit does when it is left alone: how its checks end, and which files they write."""

from collections.abc import Sequence

from darkfactory.actions.application import running
from darkfactory.actions.checks import run_checks, second_chance
from darkfactory.actions.context import Context
from darkfactory.actions.installing import toolchain
from darkfactory.actions.workspace import Broken, Workspace
from darkfactory.core.actions import RunBaseline
from darkfactory.core.checks import Check
from darkfactory.core.contract import digest
from darkfactory.core.facts import Baselined


def baseline_key(context: Context) -> str:
    """Runs that share this have the same baseline."""
    run = context.run
    tools = toolchain(context.operator)
    return digest(run.source.repo, run.source.commit, run.config, tools, _is_deployed(context))


def run_baseline(context: Context, action: RunBaseline) -> Baselined:
    workspace = Workspace.named(context, "clean")
    try:
        found = survey(workspace, action.commit, context.run.config.checks)
        checks = tuple(second_chance(workspace, action.commit, check) for check in found.checks)
    except Broken as broken:
        return Baselined(broken=broken.check)
    uat, application = context.run.config.uat, found.application
    # An application that is tested where it is deployed need not start here, and then nothing is amiss.
    if _is_deployed(context) and not (uat and uat.start and application and application.verdict == "passed"):
        application = None
    return found.model_copy(update={"checks": checks, "application": application})


def _is_deployed(context: Context) -> bool:
    return context.operator.environment_of(context.run.source).kind != "local"


def survey(workspace: Workspace, commit: str, commands: Sequence[str]) -> Baselined:
    """Run `commands` once, and start the application. Raises `Broken` if the commands cannot run."""
    checkout, uat = workspace.checkout, workspace.project.config.uat
    checks = run_checks(workspace, commit, commands)
    dirtied, generated = set(checkout.dirty()), set(checkout.untracked())
    hosts, application = workspace.hosts, None
    if uat:
        try:
            with running(workspace, commit):
                application = Check(command=uat.start or uat.seed, verdict="passed")
        except Broken as broken:
            application = broken.check
        dirtied.update(checkout.dirty())
        generated.update(checkout.untracked())
    return Baselined(
        checks=tuple(checks),
        application=application,
        hosts=hosts,
        dirtied=tuple(sorted(dirtied)),
        generated=tuple(sorted(generated)),
    )
