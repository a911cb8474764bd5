"""The base of every typed value that is stored, sent to a model or read from a person."""

import hashlib
import json
from typing import Annotated

from pydantic import BaseModel, ConfigDict, SecretStr, StringConstraints, ValidationError
from pydantic_core import to_jsonable_python

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Contract(BaseModel):
    # Schemas are built on first use, which keeps the command line quick to start.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, use_attribute_docstrings=True)


def digest(*values: object) -> str:
    canonical = json.dumps(to_jsonable_python(values), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def explain(error: ValidationError) -> str:
    """One line per problem, without the offending values: they may be long or secret."""
    lines = []
    for problem in error.errors():
        place = ".".join(map(str, problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = "no such field"
        lines.append(f"{place}: {message}" if place else message)
    return "\n".join(lines)


def a_list(value: object) -> object:
    """Refuses a lone text, in words that name the fix."""
    if isinstance(value, str):
        raise ValueError('must be a list, as in ["…"]')
    return value


def unpadded(value: object) -> object:
    """A pasted setting, secret or not, without the space around it. An empty one is none."""
    text = value.get_secret_value() if isinstance(value, SecretStr) else value
    return (text.strip() or None) if isinstance(text, str) else text
