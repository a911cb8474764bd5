"""The screenshots that an approver is shown, each with what it proves."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from darkfactory.adapters.evidence import Evidence
from darkfactory.core.script import Played, Step
from darkfactory.core.snapshot import Snapshot

PICTURE_BYTES = 7_000_000
"""In base64 that is under the 10 MB that mail servers and GitLab commonly accept."""
HIGHLIGHTS, HIGHLIGHT_BYTES = 6, 2_000_000


@dataclass
class Picture:
    name: str
    caption: str
    rank: int
    """The lowest go first, if there is not room for all."""
    data: str = ""
    """In base64. Empty if it is left out."""


def pictures_of(run: Snapshot, evidence: Evidence, room: int = PICTURE_BYTES) -> dict[str, list[Picture]]:
    """By scenario, in the order in which they were taken."""
    found: dict[str, list[Picture]] = {key: [] for key in run.scenarios}
    for key, pictures in found.items():
        if played := run.acceptance.played.get(key):
            pictures += _of_play(played, run.scripts[key].script.steps if key in run.scripts else ())
        if (flaky := run.acceptance.flaky.get(key)) and flaky.screenshot:
            pictures.append(Picture(flaky.screenshot, "Where it once failed", 0))
    for picture in sorted((each for pictures in found.values() for each in pictures), key=lambda p: p.rank):
        if (path := evidence.path(picture.name)).is_file() and (size := path.stat().st_size) <= room:
            picture.data, room = base64.b64encode(path.read_bytes()).decode(), room - size
    return found


def highlights(run: Snapshot, evidence: Evidence) -> dict[str, Picture]:
    """For a few scenarios, failures first, the one picture that tells most."""
    found = pictures_of(run, evidence, HIGHLIGHT_BYTES)
    best = {key: min(each, key=lambda picture: picture.rank) for key, each in found.items() if each}
    keys = sorted((key for key in best if best[key].data), key=lambda key: best[key].rank)
    return {key: best[key] for key in keys[:HIGHLIGHTS]}


def _of_play(played: Played, steps: Sequence[Step]) -> Iterator[Picture]:
    for rank, shot in enumerate(played.earlier, 2):
        checked = [step for number, step in enumerate(steps, 1) if number in shot.steps]
        whose = f", as {shot.actor}" if shot.actor else ""
        yield Picture(shot.screenshot, f"At step {shot.steps[-1]}{whose}{_checks(checked)}", rank)
    if played.screenshot and played.passed:
        checked = list(takewhile(lambda step: step.asserts, reversed(steps)))[::-1]
        yield Picture(played.screenshot, f"At the end{_checks(checked)}", 1)
    elif played.screenshot:
        yield Picture(played.screenshot, "Where it failed", 0)


def _checks(steps: Sequence[Step]) -> str:
    said = (step.model_copy(update={"actor": None}).describe().partition(" ") for step in steps)
    words = [
        f"{verb.removeprefix('expect_').replace('_', ' ')} {given.removeprefix('text=')}".strip()
        for verb, _, given in said
    ]
    return f". Checked: {'; '.join(words)}" if words else ""
