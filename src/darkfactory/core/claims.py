"""What documentation says that can be tried, and how the trial went."""

from collections.abc import Sequence
from typing import Literal

from darkfactory.core.contract import Contract, Text
from darkfactory.core.markup import clip, one_line

Verdict = Literal["held", "unverified", "failed"]
_LISTED = 40


class Claim(Contract):
    page: str
    kind: Literal["path", "command", "page"]
    text: str
    verdict: Verdict
    note: str = ""
    output: str = ""

    def __str__(self) -> str:
        subject = f"{self.page}: {clip(one_line(self.text), 200)}" if self.text else self.page
        return f"{subject} ({'FAILED: ' * (self.verdict == 'failed')}{self.note})"

    @property
    def report(self) -> str:
        return f"{self}\n{self.output}".strip()


class Excuse(Contract):
    text: Text
    """The command or the path, as the page has it."""
    reason: Text


def unverified(claims: Sequence[Claim]) -> list[str]:
    doubted = sorted((each for each in claims if each.verdict != "held"), key=lambda each: each.verdict)
    return _some([f"In the documentation, {claim}" for claim in doubted])


def verified(claims: Sequence[Claim]) -> list[str]:
    held = [claim for claim in claims if claim.verdict == "held"]
    paths = [claim.text for claim in held if claim.kind == "path"]
    commands = _some([str(claim) for claim in held if claim.kind == "command"])
    return commands + [f"These paths exist: {', '.join(_some(list(dict.fromkeys(paths))))}"] * bool(paths)


def _some(lines: list[str]) -> list[str]:
    return lines[:_LISTED] + [f"and {len(lines) - _LISTED} more like these"] * (len(lines) > _LISTED)
