"""Writing plain values as TOML that is pleasant to read and to edit."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

_WIDTH = 100


def toml_text(values: Mapping[str, Any], comments: Mapping[str, str] = {}) -> str:
    """`comments` go above the key or the table with that dotted name."""
    return "\n\n".join(_table("", values, comments))


def _table(name: str, values: Mapping[str, Any], comments: Mapping[str, str]) -> Iterator[str]:
    tables = {key: value for key, value in values.items() if isinstance(value, dict)}
    prefix = f"{name}." if name else ""
    rows = [
        _commented(_assignment(key, value), comments.get(prefix + key))
        for key, value in values.items()
        if key not in tables
    ]
    if name and (rows or not tables):
        rows.insert(0, _commented(f"[{name}]", comments.get(name)))
    if rows:
        yield ("\n\n" if comments and not name else "\n").join(rows)
    for key, table in tables.items():
        yield from _table(prefix + key, table, comments)


def _commented(text: str, comment: str | None) -> str:
    return "\n".join([*(f"# {line}".rstrip() for line in (comment or "").splitlines()), text])


def _assignment(key: str, value: object) -> str:
    line = f"{key} = {_inline(value)}"
    if len(line) > _WIDTH and isinstance(value, list | tuple):
        return "\n".join([f"{key} = [", *(f"    {_inline(item)}," for item in value), "]"])
    return line


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_inline(item)}' for key, item in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    if (
        isinstance(value, str)
        and value.endswith("\n")
        and "'''" not in value
        and value.replace("\n", "").isprintable()
    ):
        return f"'''\n{value}'''"
    # DEL is the one character that TOML escapes and JSON does not.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
