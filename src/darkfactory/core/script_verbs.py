"""What a step of an acceptance script can do, and the fields that each verb takes."""

from typing import Literal, NamedTuple

Verb = Literal[
    "goto",
    "reload",
    "back",
    "click",
    "double_click",
    "hover",
    "fill",
    "select",
    "check",
    "uncheck",
    "upload",
    "tab_to",
    "press",
    "type",
    "clear_cookies",
    "wait",
    "repeat",
    "request",
    "run",
    "expect_text",
    "expect_no_text",
    "expect_order",
    "expect_url",
    "expect_status",
    "expect_header",
    "expect_dialog",
    "expect_no_dialog",
    "expect_download",
    "expect_value",
    "expect_checked",
    "expect_unchecked",
    "expect_visible",
    "expect_hidden",
    "expect_focused",
    "expect_enabled",
    "expect_disabled",
    "expect_count",
]


class Shape(NamedTuple):
    needs: tuple[str, ...] = ()
    allows: tuple[str, ...] = ()
    target: Literal["required", "optional", "none"] = "none"
    or_pattern: bool = False
    """A pattern may stand in for the last field that it needs."""


_ELEMENT = Shape(target="required")
_ELEMENT_AND_VALUE = Shape(("value",), target="required")
_TEXT = Shape(("text",), target="optional", or_pattern=True)
SHAPES: dict[Verb, Shape] = {
    "goto": Shape(("path",)),
    "reload": Shape(),
    "back": Shape(),
    "click": Shape(allows=("dialog", "value"), target="required"),
    "double_click": _ELEMENT,
    "hover": _ELEMENT,
    "fill": _ELEMENT_AND_VALUE,
    "select": _ELEMENT_AND_VALUE,
    "check": _ELEMENT,
    "uncheck": _ELEMENT,
    "upload": Shape(("filename", "value"), target="required"),
    "tab_to": _ELEMENT,
    "press": Shape(("value",), ("dialog",), "optional"),
    "type": Shape(("value",)),
    "clear_cookies": Shape(),
    "wait": Shape(("seconds",)),
    "repeat": Shape(("times",), ("count",)),
    "request": Shape(("path",), ("method", "headers", "body")),
    "run": Shape(("command",)),
    "expect_text": _TEXT,
    "expect_no_text": _TEXT,
    "expect_order": Shape(("texts",), target="optional"),
    "expect_url": Shape(("path",), or_pattern=True),
    "expect_status": Shape(("status",)),
    "expect_header": Shape(("name", "text"), or_pattern=True),
    "expect_dialog": Shape(("text",), or_pattern=True),
    "expect_no_dialog": Shape(),
    "expect_download": Shape(("filename",), or_pattern=True),
    "expect_value": Shape(("value",), target="required", or_pattern=True),
    "expect_checked": _ELEMENT,
    "expect_unchecked": _ELEMENT,
    "expect_visible": _ELEMENT,
    "expect_hidden": _ELEMENT,
    "expect_focused": _ELEMENT,
    "expect_enabled": _ELEMENT,
    "expect_disabled": _ELEMENT,
    "expect_count": Shape(("count",), target="required"),
}
