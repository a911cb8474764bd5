"""What the browser tests share."""

import pytest

from darkfactory.adapters.browser import open_browser
from darkfactory.adapters.evidence import Evidence
from darkfactory.adapters.stop import Stop
from darkfactory.core.script import Step
from tests.adapters.browser_pages import application
from tests.adapters.loopback import serving


def step(do, **fields):
    return Step(do=do, **fields)


def goto(path):
    return step("goto", path=path)


def see(text, **fields):
    return step("expect_text", text=text, **fields)


def click(name, role="button", **fields):
    return step("click", role=role, name=name, **fields)


@pytest.fixture(scope="module")
def other():
    with serving(lambda request: (200, {}, "document.write('Another server')")) as server:
        yield server


@pytest.fixture(scope="module")
def app(other):
    with serving(application(other.url)) as server:
        yield server


@pytest.fixture(scope="module")
def evidence(tmp_path_factory):
    return Evidence(tmp_path_factory.mktemp("evidence"))


@pytest.fixture(scope="module")
def browser(evidence):
    with open_browser(evidence, Stop()) as opened:
        yield opened


@pytest.fixture
def session(browser, app):
    with browser.session(app.url) as opened:
        yield opened


@pytest.fixture(scope="module")
def hasty(browser, app):
    """For steps that are meant to fail, which would otherwise each wait their five seconds."""
    with browser.session(app.url, patience=0.3) as opened:
        yield opened


def passes(session, *steps):
    played = session.play(steps)
    assert played.passed and played.failed_step is None, f"{played.message}\n{played.page}"
    return played


def fails(session, *steps):
    """The last step must be the one that fails."""
    played = session.play(steps)
    assert (played.passed, played.failed_step) == (False, len(steps)), played.message
    return played.message
