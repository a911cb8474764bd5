"""The architecture's diagrams, as plain SVG: it needs no script or network, and a forge shows it too."""

from dataclasses import dataclass
from html import escape
from itertools import pairwise
from typing import get_args

from darkfactory.core.actions import Stage

_HEIGHT = 52
_FILLS = {"person": "#fff1cc", "control": "#dceafe", "agent": "#e3f4e1", "outside": "#f0f0f0"}
_INK, _FAINT = "#1f2328", "#57606a"

_STAGES: dict[Stage, tuple[str, str, str]] = {
    "refine": ("questions, answers and a spec", "A person approves", ""),
    "plan": ("ordered tasks, and scenarios written blind", "", ""),
    "implement": ("one task: code, then the gate", "", ""),
    "review": ("code review and security review", "", "rejected, or the next task"),
    "accept": ("scripts played in the running application", "", "a failure becomes a task"),
    "document": ("gated and reviewed like any task", "", ""),
    "hand_off": ("up to date with the base, with its evidence", "A person merges", "rework, or a conflict"),
}
"""What each does, who is needed there, and why a run goes back from there to `implement`."""


@dataclass(frozen=True)
class _Box:
    x: int
    y: int
    width: int
    title: str
    about: str
    kind: str

    @property
    def right(self) -> int:
        return self.x + self.width

    @property
    def bottom(self) -> int:
        return self.y + _HEIGHT

    @property
    def middle(self) -> int:
        return self.y + _HEIGHT // 2

    @property
    def centre(self) -> int:
        return self.x + self.width // 2

    def __str__(self) -> str:
        size = f'x="{self.x}" y="{self.y}" width="{self.width}" height="{_HEIGHT}" rx="8"'
        return (
            f'<rect {size} fill="{_FILLS[self.kind]}" stroke="{_FAINT}"/>'
            f'<text x="{self.centre}" y="{self.y + (22 if self.about else 31)}" text-anchor="middle" '
            f'font-size="15" font-weight="bold" fill="{_INK}">{escape(self.title)}</text>'
            + (_label(self.centre, self.y + 41, self.about, "middle") if self.about else "")
        )


def _label(x: int, y: int, text: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{_FAINT}">{escape(text)}</text>'


def _arrow(path: str) -> str:
    return f'<path d="M{path}" fill="none" stroke="{_FAINT}" stroke-width="1.5" marker-end="url(#head)"/>'


def _down(above: _Box, below: _Box, text: str = "") -> str:
    x = (max(above.x, below.x) + min(above.right, below.right)) // 2
    said = _label(x + 8, (above.bottom + below.y) // 2 + 4, text) if text else ""
    return _arrow(f"{x} {above.bottom}V{below.y}") + said


def _across(start: _Box, end: _Box, text: str = "") -> str:
    x1, x2 = (start.right, end.x) if start.x < end.x else (start.x, end.right)
    said = _label((x1 + x2) // 2, start.middle - 8, text, "middle") if text else ""
    return _arrow(f"{x1} {start.middle}H{x2}") + said


def _svg(title: str, width: int, height: int, parts: list[object]) -> str:
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" font-size="13">',
        f"<title>{title}</title>",
        '<marker id="head" markerWidth="7" markerHeight="6" refX="7" refY="3" orient="auto">'
        f'<path d="M0 0L7 3L0 6z" fill="{_FAINT}"/></marker>',
        '<rect width="100%" height="100%" rx="8" fill="#fff"/>',  # it reads the same on a dark page
        *map(str, parts),
        "</svg>\n",
    ]
    return "\n".join(lines)


def stages() -> str:
    """In the code's own order. A stage that is not described above stops the drawing."""
    boxes = {
        stage: _Box(210, 20 + 78 * number, 300, stage, _STAGES[stage][0], "control")
        for number, stage in enumerate(get_args(Stage))
    }
    parts: list[object] = [*boxes.values(), *(_down(*pair) for pair in pairwise(boxes.values()))]
    for stage, box in boxes.items():
        _, person, back = _STAGES[stage]
        if person:
            parts += [who := _Box(20, box.y, 150, person, "", "person"), _across(who, box)]
        if back:
            parts.append(_arrow(f"{box.right} {box.middle}H700V{boxes['implement'].middle}H{box.right}"))
            parts.append(_label(box.right + 14, box.middle - 8, back))
    return _svg("The stages of a run", 720, 78 * len(boxes) + 14, parts)


def parts() -> str:
    def row(number: int, *cells: tuple[str, str, str]) -> list[_Box]:
        return [_Box(20 + 260 * column, 20 + 100 * number, 180, *cell) for column, cell in enumerate(cells)]

    command, forms, comments = row(
        0,
        ("The command line", "run, approve, steer", "person"),
        ("Prefect forms", "in a suspended flow run", "person"),
        ("GitLab", "comments and merges", "person"),
    )
    ledger = _Box(20, 120, 320, "The ledger", "facts, reservations and receipts", "control")
    reconciler = _Box(420, 120, 300, "The reconciler", "observes and wakes; decides nothing", "control")
    reducer, executor, deliver = row(
        2,
        ("The reducer", "pure; it alone decides", "control"),
        ("The executor", "reserves, acts, records", "control"),
        ("The deliver flow", "holds the run's lease", "control"),
    )
    agents, gate, effects = row(
        3,
        ("Agents", "hold no credentials", "agent"),
        ("Checks, Chromium", "the gate and acceptance", "control"),
        ("Git, GitLab, AWS", "commits, merges, deploys", "outside"),
    )
    model = _Box(20, 420, 110, "The model", "", "outside")
    sandbox = _Box(150, 420, 310, "The sandbox", "all of the repository's code runs here", "outside")
    fork = executor.bottom + 24
    arrows = [
        _down(command, ledger, "decisions"),
        _down(forms, reconciler),
        _down(comments, reconciler),
        _across(reconciler, ledger, "records"),
        _down(reconciler, deliver, "wakes"),
        _down(ledger, reducer, "snapshot"),
        _across(reducer, executor, "actions"),
        _across(deliver, executor, "drives"),
        _arrow(f"310 {executor.y}V{ledger.bottom}") + _label(318, 200, "facts"),
        *(
            _arrow(f"{executor.centre} {executor.bottom}V{fork}H{to.centre}V{to.y}")
            for to in (agents, gate, effects)
        ),
        _down(agents, model),
        _down(agents, sandbox),
        _down(gate, sandbox),
    ]
    boxes = [command, forms, comments, ledger, reconciler, reducer, executor, deliver, agents, gate, effects]
    return _svg("The parts of Dark Factory", 740, 492, [*boxes, model, sandbox, *arrows])
