"""What the browser tests share."""

from darkfactory.core.script import Step


def step(do, **fields):
    return Step(do=do, **fields)


def goto(path):
    return step("goto", path=path)


def see(text, **fields):
    return step("expect_text", text=text, **fields)


def click(name, role="button", **fields):
    return step("click", role=role, name=name, **fields)


def passes(session, *steps):
    played = session.play(steps)
    assert played.passed and played.failed_step is None, f"{played.message}\n{played.page}"
    return played


def fails(session, *steps):
    """The last step must be the one that fails."""
    played = session.play(steps)
    assert (played.passed, played.failed_step) == (False, len(steps)), played.message
    return played.message
