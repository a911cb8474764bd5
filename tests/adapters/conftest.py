"""A browser, and the pages that it visits."""

import pytest

from darkfactory.adapters.browser import open_browser
from darkfactory.adapters.evidence import Evidence
from darkfactory.adapters.stop import Stop
from tests.adapters.browser_pages import application
from tests.support.loopback import serving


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
