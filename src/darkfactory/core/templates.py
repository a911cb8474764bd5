"""The operator's patterns for branch names and commit messages."""

from string import Formatter
from typing import Annotated

from pydantic import AfterValidator


def _with_fields(*allowed: str, required: tuple[str, ...]) -> AfterValidator:
    def check(template: str) -> str:
        parts = [
            (name, style, cast) for _, name, style, cast in Formatter().parse(template) if name is not None
        ]
        names = {name for name, _, _ in parts}
        if not set(required) <= names <= set(allowed) or any(style or cast for _, style, cast in parts):
            fields = [", ".join(f"{{{name}}}" for name in group) for group in (required, allowed)]
            raise ValueError(f"it must use {fields[0]}, and may use only {fields[1]}")
        return template

    return AfterValidator(check)


BranchTemplate = Annotated[str, _with_fields("run", "name", "issue", required=("run", "name"))]
CommitTemplate = Annotated[str, _with_fields("title", "summary", "run", "issue", required=("title",))]
