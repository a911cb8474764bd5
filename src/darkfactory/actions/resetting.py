"""The operator's command that gives a deployed application fresh data."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from darkfactory.actions.context import Context
from darkfactory.actions.workspace import SHOWN_OUTPUT, ending_of
from darkfactory.adapters.masking import Masker
from darkfactory.adapters.sandbox import Mounts, SandboxSettings, open_sandbox
from darkfactory.core.errors import Failure
from darkfactory.core.markup import clip

_CANNOT_RUN = (126, 127)


def reset(context: Context, command: str, variables: Mapping[str, str], secrets: Mapping[str, str]) -> None:
    """It needs the network, so it is not confined. It gets an empty folder: no repository code runs here."""
    env = {"PATH": os.environ.get("PATH", os.defpath), **variables, **secrets}
    with tempfile.TemporaryDirectory(prefix="darkfactory-") as name:
        mounts, unconfined = Mounts(Path(name), Path(name), Path(name)), SandboxSettings(kind="none")
        with open_sandbox(unconfined, mounts, env, context.home.evidence, context.stop) as shell:
            outcome = shell.run(command, timeout=context.run.policy.command_seconds, store=False)
    if not outcome.ok:
        output = clip(context.masker.mask(Masker(secrets.values()).mask(outcome.output)), SHOWN_OUTPUT)
        problem = f"The environment's reset command failed.\n{output.strip()}\n{ending_of(outcome)}"
        raise Failure("configuration" if outcome.exit_code in _CANNOT_RUN else "transient", problem)
