"""A long diff in pages, and the tool that turns them."""

from collections.abc import Sequence
from typing import Any

from pydantic import PositiveInt

from darkfactory.agents.tools import PAGE, Refused, Tool
from darkfactory.core.contract import Contract


class ShowDiff(Contract):
    page: PositiveInt


def pages_of(diff: str) -> list[str]:
    """Whole lines where they fit, and nothing left out."""
    pages = []
    while len(diff) > PAGE:
        cut = diff.rfind("\n", PAGE // 2, PAGE) + 1 or PAGE
        pages.append(diff[:cut])
        diff = diff[cut:]
    pages.append(diff)
    if len(pages) == 1:
        return pages
    return [
        f"{page}\n[page {n} of {len(pages)}; show_diff gives the others]" for n, page in enumerate(pages, 1)
    ]


def diff_tools(pages: Sequence[str]) -> list[Tool[Any]]:
    def show_diff(asked: ShowDiff) -> str:
        if asked.page > len(pages):
            raise Refused(f"The diff has {len(pages)} pages.")
        return pages[asked.page - 1]

    return [Tool("show_diff", "Shows a page of the diff.", ShowDiff, show_diff)] if len(pages) > 1 else []
