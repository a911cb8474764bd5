import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil
import pytest

from darkfactory.adapters.browser import find_chromium, open_browser
from darkfactory.adapters.browser.session import _checkpoints
from darkfactory.adapters.stop import Stop
from darkfactory.core.errors import Failure, Interrupted
from darkfactory.core.script import unrolled
from tests.adapters.browser_rig import click, fails, goto, passes, see, step


def test_a_form_is_filled_in_and_sent(session, evidence):
    played = passes(
        session,
        goto("/"),
        see("My notes", role="heading"),
        see('Costs $5 (a/b) "net" >> 4'),
        step("expect_no_text", text="Hidden words"),
        click("new", role="link"),
        step("fill", label="Title", value="Milk"),
        step("fill", label="Tag", value="shop"),
        step("select", label="Colour", value="Green"),
        step("expect_unchecked", label="Pinned"),
        step("check", label="Pinned"),
        step("expect_checked", label="Pinned"),
        step("expect_value", label="Title", value="Milk"),
        step("expect_value", label="Colour", value="Green"),
        step("upload", selector="[type=file]", filename="a.txt", value="From a file"),
        see("From a file"),
        click("Save"),
        step("expect_url", path="/notes/*"),
        step("expect_status", status=200),
        see("Saved Milk shop on g"),
    )
    assert played.page.startswith("URL: /notes/7?title=Milk") and "Status: 200" in played.page
    assert evidence.path(played.screenshot).read_bytes().startswith(b"\x89PNG")


def test_a_session_continues_and_shares_nothing_with_the_next(session, browser, app):
    passes(session, goto("/"), step("click", text="Tab"), step("press", label="Title", value="Enter"))
    passes(session, see("Saved"), goto("/me"), see("user=kim"), step("request", path="/me"), see("user=kim"))
    with browser.session(app.url) as fresh:
        assert "no page is open" in fails(fresh, step("reload"))
        passes(fresh, goto("/me"), see("stranger"))
        passes(fresh, step("request", path="/save", method="POST"), goto("/me"), see("user=kim"))
    passes(session, step("clear_cookies"), step("reload"), see("stranger"), step("back"), see("Saved"))


def test_within_picks_the_row_or_card_and_dialogs_are_answered(session):
    passes(
        session,
        goto("/rows"),
        click("Delete", within="Note 1", dialog="dismiss"),
        step("expect_dialog", text="Sure?"),
        step("expect_count", role="row", count=3),
        click("Delete", within="Note 1"),
        step("expect_count", role="row", count=2),
        step("expect_visible", text="Note 10"),
        step("expect_hidden", role="button", within="Fixed"),
        click("Buy", within="Jam"),
        see("jam bought", within="Jam"),
    )


def test_requests_test_an_api(session):
    played = passes(
        session,
        step("request", path="/export"),
        step("expect_header", name="Content-Disposition", text="a.csv"),
        step("request", path="/save", method="POST", body="title=Tea"),
        step("expect_url", path="/notes/7?title=Tea"),
        step("request", path="/api", method="POST", body="[1]"),
        step("expect_status", status=201),
        see('"got":"[1]"'),
        see("application/json"),
        see("Zoë"),
        step("expect_no_text", text="error"),
    )
    assert "Zoë" in played.page and played.screenshot is None


FAILURES = {
    "other text": ([goto("/"), see("Goodbye")], 'Seen: "MY NOTES'),
    "hidden text": ([goto("/"), see("Hidden words")], "not there"),
    "other address": ([goto("/rows"), step("expect_url", path="/")], 'the address is "/rows"'),
    "other value": ([goto("/form"), step("expect_value", label="Colour", value="Green")], '"Red"'),
    "other count": ([goto("/rows"), step("expect_count", role="row", count=2)], "3 visible"),
    "ambiguous": (
        [goto("/rows"), click("Delete")],
        'within "Note 1 Delete"; <button> "Delete" within "Note 10',
    ),
    "a neighbour's button": ([goto("/rows"), click("Delete", within="Fixed")], "no visible element"),
    "part of a word": ([goto("/rows"), click("let", within="Note 1")], "no visible element"),
    "absent from no row": ([goto("/rows"), step("expect_no_text", text="a", within="Nobody")], "no row"),
    "absent from an error page": ([goto("/gone"), step("expect_no_text", text="Milk")], "status 404"),
    "absent from a blank page": ([goto("/blank"), step("expect_hidden", role="button")], "blank"),
    "a link to a server error": (
        [goto("/"), click("Broken", role="link")],
        "/broken answered with status 500",
    ),
    "a request to a server error": ([step("request", path="/broken")], "status 500"),
    "no download": ([goto("/"), step("expect_download", filename="a.csv")], "downloaded nothing"),
    "a disabled button": ([goto("/"), click("Locked")], "not enabled"),
    "a bad selector": ([goto("/"), step("click", selector="a[")], "selector"),
}


@pytest.mark.parametrize("name", FAILURES)
def test_a_failure_says_what_was_seen(hasty, name):
    steps, seen = FAILURES[name]
    assert seen in fails(hasty, *steps)


def test_an_error_page_passes_only_when_it_is_expected(session):
    passes(session, goto("/broken"), step("expect_status", status=500), step("expect_no_text", text="Trace"))
    assert session.play([goto("/broken"), see("Internal error")]).failed_step == 1


def test_absence_waits_for_content_but_not_for_polling(session, browser, app):
    passes(session, goto("/polling"), step("expect_no_text", text="Arrived"))
    with browser.session(app.url, patience=0.6) as slow:
        assert "is there" in fails(slow, goto("/late"), step("expect_no_text", text="Arrived"))


def test_the_page_report_is_bounded_and_holds_console_errors(session):
    page = passes(session, goto("/noisy")).page
    assert len(page.encode()) < 8192
    assert "paragraph: ünïcödé words" in page and "Oh no" in page and "missing is not defined" in page


def test_nothing_reaches_another_port(session, app, other):
    other.requests.clear()
    played = passes(session, goto("/outward"), see("All tried"))
    assert "was blocked" in played.page
    assert [error for error in played.errors if str(other.server_port) in error] == []
    assert "outside the application" in fails(session, click("Leave", role="link"))
    assert "outside the application" in fails(session, goto("/away"))
    passes(session, step("request", path="/away"), step("expect_status", status=302), goto("/"), see("New"))
    assert other.requests == []
    assert "/ws" in [request.path for request in app.requests]


def test_a_frozen_page_fails_its_step_and_the_browser_lives_on(evidence, app):
    with open_browser(evidence, Stop()) as browser, browser.session(app.url, patience=0.3) as session:
        passes(session, goto("/frozen"))
        played = session.play([click("Spin"), step("expect_no_text", text="Done")])
        assert not played.passed and "froze" in played.message
        passes(session, goto("/"), see("New"))


def survivors(processes):
    deadline = time.monotonic() + 20
    while True:
        alive = []
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                alive += [process] if process.status() != psutil.STATUS_ZOMBIE else []
        if not alive or time.monotonic() > deadline:
            return alive
        time.sleep(0.1)


def test_a_stop_interrupts_and_chromium_never_sees_our_environment(evidence, app, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    stop, earlier = Stop(), set(psutil.Process().children(recursive=True))
    with (
        pytest.raises(Interrupted),
        open_browser(evidence, stop) as browser,
        browser.session(app.url, patience=600) as session,
    ):
        passes(session, goto("/"))
        [driver] = set(psutil.Process().children()) - earlier
        [chromium] = driver.children()
        assert "ANTHROPIC_API_KEY" not in chromium.environ()
        started = [driver, *driver.children(recursive=True)]
        threading.Timer(0.5, stop.set).start()
        session.play([goto("/"), see("Never")])
    assert survivors(started) == []


OWNER = """
import pathlib, sys
from darkfactory.adapters.browser import open_browser
from darkfactory.adapters.evidence import Evidence
from darkfactory.adapters.browser.session import _checkpoints
from darkfactory.core.script import unrolled
from darkfactory.adapters.stop import Stop
from darkfactory.core.script import Step
evidence = Evidence(pathlib.Path(sys.argv[2]))
with open_browser(evidence, Stop()) as browser, browser.session(sys.argv[1]) as session:
    session.play([Step(do="goto", path="/")])
    print("open", flush=True)
    sys.stdin.read()
"""


def test_chromium_dies_with_a_killed_owner(app, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with subprocess.Popen(
        [sys.executable, "-c", OWNER, app.url, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as owner:
        assert owner.stdout.readline() == b"open\n"
        started = psutil.Process(owner.pid).children(recursive=True)
        owner.kill()
    assert len(started) > 1 and survivors(started) == []


def test_a_missing_or_broken_chromium_is_a_configuration_failure(evidence, app, tmp_path, monkeypatch):
    def visit():
        with open_browser(evidence, Stop()) as browser, browser.session(app.url) as session:
            # Only a page needs it.
            passes(
                session, step("request", path="/save", method="POST"), step("request", path="/me"), see("kim")
            )
            session.play([goto("/")])

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))
    with pytest.raises(Failure, match=r"No Chromium.*playwright install"):
        visit()

    downloaded = tmp_path / "chromium-1200/chrome-linux64/chrome"
    for program in (downloaded, tmp_path / "chromium"):
        program.parent.mkdir(parents=True, exist_ok=True)
        program.write_text("#!/bin/sh\necho libnss3 is missing >&2\nexit 127\n")
        program.chmod(0o755)
        assert find_chromium() == str(program)
    with pytest.raises(Failure, match="libnss3 is missing") as caught:
        visit()
    assert caught.value.cause == "configuration"


def test_order_and_waiting(hasty):
    passes(
        hasty, goto("/rows"), step("wait", seconds=0.1), step("expect_order", texts=["Note 1", "Tea", "Jam"])
    )
    played = hasty.play([step("expect_order", texts=["Jam", "Tea"])])
    assert not played.passed and '"Tea" does not follow' in played.message


def test_the_last_few_pages_that_met_their_expectations_are_pictured_on_the_way():
    steps = [
        *[goto("/"), see("A")] * 4,
        goto("/"),
        see("A"),
        see("B"),
        see("C", actor="kim"),
        goto("/"),
        see("D"),
    ]

    assert _checkpoints(unrolled(steps)) == {5: (6,), 7: (8,), 10: (10, 11), 11: (12,)}
