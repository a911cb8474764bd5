"""Generated code, repositories and specs of any size."""

from pathlib import Path

from tests.support.cast import SECTIONS, call
from tests.support.job import Job
from tests.support.repos import git, write


def module(noun: str, lines: int) -> str:
    """Python, in functions of five lines."""
    return "".join(
        f'def {noun}_{number}(amount, discount):\n    """The {noun} in band {number}."""\n'
        f"    return amount * {number} + discount\n\n\n"
        for number in range(lines // 5)
    )


def tree(files: int) -> dict[str, str]:
    """Modules of about 1 KB, 25 to a folder, three folders deep."""
    return {f"src/p{n // 625}/m{n // 25 % 25}/item{n}.py": module(f"item{n}", 50) for n in range(files)}


def add_tree(repo: Path, files: int) -> None:
    write(repo, tree(files))
    git(repo, "-c", "core.bigFileThreshold=1", "add", ".")  # straight into a pack, as in a clone
    git(repo, "-c", "gc.auto=0", "commit", "--quiet", "--message", "Add many files")


def with_criteria(job: Job, count: int) -> Job:
    """Give its spec that many requirements and criteria, with a scenario for every ten."""
    numbers = range(1, count + 1)
    lines = {
        "Functional Requirements": (f"- FR-{n}: Visitors from region {n} are greeted." for n in numbers),
        "Acceptance Criteria": (
            f"- AC-{n} (FR-{n}): Given region {n}, when I visit, then I am greeted." for n in numbers
        ),
    }
    for name, items in lines.items():
        job.spec = job.spec.replace(SECTIONS[name], "\n".join(items))
    # The tester sees only its scenario, so that must say whose it is.
    story = {"kind": "regression", "given": job.label, "when": "I visit", "then": "I am greeted"}
    scenarios = [
        story | {"key": f"s{at}", "criteria": [f"AC-{n}" for n in numbers[at : at + 10]]}
        for at in range(0, count, 10)
    ]
    job.cast.will("scenario_writer", [call("submit_scenarios", scenarios=scenarios)])
    return job
