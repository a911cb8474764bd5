"""A measured figure beside its reference and target, and the table that shows it."""

import os
import platform
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import psutil

COLUMNS = ("Measure", "Ours", "Reference", "Ratio", "Target", "Result")


@dataclass(frozen=True)
class Amount:
    value: float
    unit: str = ""

    def __str__(self) -> str:
        whole = isinstance(self.value, int) or abs(self.value) >= 100
        return f"{format(self.value, ',.0f' if whole else '#.3g').rstrip('.')} {self.unit}".strip()


@dataclass(frozen=True)
class Figure:
    measure: str
    ours: float
    unit: str = ""
    reference: tuple[str, float] | None = None
    """A name, and a value in the same unit."""
    most_ratio: float | None = None
    most: float | None = None
    least: float | None = None

    @property
    def ratio(self) -> float | None:
        return self.ours / self.reference[1] if self.reference and self.reference[1] else None

    def verdict(self) -> tuple[str, bool | None]:
        """The target in words, and whether it is met. A figure may have none."""
        if self.most_ratio is not None:
            return f"≤ {self.most_ratio:g}x", self.ratio is not None and self.ratio <= self.most_ratio
        if self.most is not None:
            return f"≤ {Amount(self.most, self.unit)}", self.ours <= self.most
        if self.least is not None:
            return f"≥ {Amount(self.least, self.unit)}", self.ours >= self.least
        return "", None

    def cells(self) -> tuple[str, ...]:
        target, met = self.verdict()
        return (
            self.measure,
            str(Amount(self.ours, self.unit)),
            f"{self.reference[0]}: {Amount(self.reference[1], self.unit)}" if self.reference else "",
            "" if self.ratio is None else f"{self.ratio:.2f}x",
            target,
            {True: "met", False: "MISSED", None: ""}[met],
        )


def table(figures: Iterable[Figure]) -> str:
    """Markdown that is also readable in a terminal."""
    rows = [COLUMNS, *(figure.cells() for figure in figures)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, tuple("-" * width for width in widths))
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def rewrite(page: Path, name: str, text: str) -> None:
    """Replace what stands between the page's two marks of that name."""
    marked = re.compile(rf"(<!-- {name} -->\n).*?(<!-- /{name} -->)", re.DOTALL)
    changed, count = marked.subn(lambda found: f"{found[1]}\n{text}\n\n{found[2]}", page.read_text())
    if count != 1:
        raise LookupError(f"{page} needs <!-- {name} --> and <!-- /{name} --> once, each on its own line.")
    page.write_text(changed)


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Linux, Python {platform.python_version()}"
    )
