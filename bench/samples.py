"""Generated code, repositories and specs of any size."""

from tests.support.cast import SECTIONS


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


def with_criteria(spec: str, count: int) -> str:
    """The sample spec, or one made from it, with that many requirements and criteria."""
    numbers = range(1, count + 1)
    lines = {
        "Functional Requirements": (f"- FR-{n}: Visitors from region {n} are greeted." for n in numbers),
        "Acceptance Criteria": (
            f"- AC-{n} (FR-{n}): Given region {n}, when I visit, then I am greeted." for n in numbers
        ),
    }
    for name, items in lines.items():
        spec = spec.replace(SECTIONS[name], "\n".join(items))
    return spec
