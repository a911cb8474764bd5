"""The operator's patterns for branch names and commit messages."""

from string import Formatter
from typing import Annotated

from pydantic import AfterValidator


def fields_of(template: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(template) if name is not None}


def _with_fields(*allowed: str, required: tuple[str, ...]) -> AfterValidator:
    def check(template: str) -> str:
        styled = any(style or cast for _, _, style, cast in Formatter().parse(template))
        if styled or not set(required) <= fields_of(template) <= set(allowed):
            fields = [", ".join(f"{{{name}}}" for name in group) for group in (required, allowed)]
            raise ValueError(f"it must use {fields[0]}, and may use only {fields[1]}")
        return template

    return AfterValidator(check)


BranchTemplate = Annotated[str, _with_fields("run", "name", "issue", required=("run", "name"))]
CommitTemplate = Annotated[str, _with_fields("title", "summary", "run", "issue", required=("title",))]
