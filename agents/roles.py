"""Each role's system prompt, assembled from the Markdown files in prompts/."""

from functools import cache
from importlib.resources import files

from darkfactory.core.policy import REVIEWERS, RoleName

_PROMPTS: dict[RoleName, tuple[str, ...]] = {
    "requirements": ("requirements",),
    "planner": ("planner",),
    "coder": ("coder",),
    "code_reviewer": ("code_reviewer", "reviewing"),
    "security_reviewer": ("security_reviewer", "reviewing"),
    "scenario_writer": ("scenario_writer",),
    "tester": ("tester",),
    "documenter": ("documenter",),
}
_VARIANTS: dict[RoleName, tuple[str, ...]] = {"tester": ("program",), **dict.fromkeys(REVIEWERS, ("docs",))}
"""Each has a file VARIANT_ROLE.md, which takes the place of the role's own."""
_IN_BRIEFS: dict[RoleName, tuple[str, ...]] = {"requirements": ("configuring",)}
"""Sent only when they apply."""


@cache
def system_prompt(role: RoleName, variant: str = "") -> str:
    own, *shared = _PROMPTS[role]
    names = (f"{variant}_{own}" if variant else own, *shared, "everyone")
    return "\n".join(map(prompt, names))


def prompt(name: str) -> str:
    return (files("darkfactory.agents") / "prompts" / f"{name}.md").read_text(encoding="utf-8")


def all_prompts(role: RoleName) -> list[str]:
    systems = [system_prompt(role, variant) for variant in ("", *_VARIANTS.get(role, ()))]
    return [*systems, *map(prompt, _IN_BRIEFS.get(role, ()))]
