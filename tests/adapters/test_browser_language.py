"""Actors, values, the keyboard, files and commands, and what a play leaves as evidence."""

import base64
import json
import subprocess
import zipfile
from urllib.parse import quote, quote_plus

import pytest

from darkfactory.adapters.browser import open_browser
from darkfactory.adapters.stop import Stop
from darkfactory.core.errors import Failure
from tests.adapters.browser_rig import click, fails, goto, passes, see, step

PASSWORD = """Zq9x "é&<'/+\\ $(id)Wk4j"""


def shell(command):
    done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return done.returncode, done.stdout


def test_actors_share_values_and_nothing_else(session):
    passes(
        session,
        step("goto", path="/form", actor="kim"),
        step("fill", label="Title", value="{{unique}}"),
        click("Save"),
        step("expect_url", pattern=r"^/notes/(?P<id>\d+)\?title={{unique}}"),
        step("goto", path="/me", actor="sam"),
        see("stranger"),
        goto("/notes/{{id}}?a={{unique}}"),
        step("expect_text", pattern=r"Saved (?P<word>u[0-9a-f]{8})$"),
        see("Saved {{word}}", actor="kim"),
    )
    passes(session, step("request", path="/me"), see("user=kim"))
    assert "{{absent}} has no value" in fails(session, see("{{absent}}"))


def test_a_repeat_counts_its_rounds_and_names_the_one_that_failed(hasty, app):
    played = hasty.play(
        [
            step("repeat", times=4, count=2),
            step("request", path="/api", method="POST", body="{{n}} {{!n}}"),
            step("expect_text", pattern=r'"[12] {{!n}}"'),
        ]
    )
    assert (played.failed_step, played.lost) == (3, False) and "in round 3" in played.message
    assert [request.body for request in app.requests[-3:]] == ["1 {{n}}", "2 {{n}}", "3 {{n}}"]
    assert hasty.play([step("repeat", times=2)]).lost


def test_the_keyboard_and_dialogs(session):
    passes(
        session,
        goto("/keys"),
        step("tab_to", label="Query"),
        step("type", value="tea"),
        step("press", value="Enter"),
        see("Sought tea"),
        step("expect_no_dialog"),
        step("tab_to", text="Greet"),
        step("expect_focused", role="button", name="Greet"),
        step("expect_enabled", role="button", name="Greet"),
        step("expect_disabled", role="button", name="Locked"),
        click("Greet", value="Kim"),
        step("expect_dialog", pattern="^Na"),
        see("Hello Kim"),
    )
    played = session.play([step("tab_to", role="button", name="Mouse only")])
    assert "Tab never reaches it" in played.message and not played.lost


def test_files_go_up_and_come_down(session):
    passes(
        session,
        goto("/files"),
        step("upload", role="button", name="Attach", filename="dot.png", value="data:image/png;base64,AAEC"),
        see("dot.png image/png 3 bytes"),
        click("Export", role="link"),
        step("expect_download", filename="a.csv"),
        see("a,b"),
        click("Made", role="link"),
        step("expect_download", pattern=r"\.txt$"),
        step("expect_order", texts=["Made", "here"]),
        step("expect_no_text", text="Attach"),
        goto("/export"),
        step("expect_download", filename="a.csv"),
        step("expect_header", name="Content-Disposition", text="attachment"),
    )


@pytest.mark.parametrize(("button", "orders"), [("Order", 2), ("Guarded", 1)])
def test_a_double_click_submits_twice_unless_the_page_prevents_it(session, app, button, orders):
    app.requests.clear()
    passes(session, goto("/orders"), step("double_click", role="button", name=button), see("My notes"))
    assert [request.path for request in app.requests].count("/order") == orders


def test_only_a_script_that_cannot_go_on_is_lost(hasty):
    outcomes = {
        (True, "no visible element"): [goto("/"), click("Renamed")],
        (False, "not there"): [goto("/"), see("Renamed")],
        (False, "status 500"): [goto("/"), click("Broken", role="link")],
        (False, "a dialog said"): [goto("/keys"), click("Greet"), step("expect_no_dialog")],
        (False, "does not have the focus"): [goto("/keys"), step("expect_focused", label="Query")],
        (False, "captured nothing"): [step("expect_text", pattern="Home(?P<x>z*)")],
        (True, "no command can be run"): [step("run", command="true")],
    }
    for (lost, said), steps in outcomes.items():
        played = hasty.play(steps)
        assert (played.passed, played.lost) == (False, lost) and said in played.message, played.message


def test_an_allowed_origin_is_reached_and_errors_are_collected(browser, app, other):
    with browser.session(app.url, origins=[other.url]) as session:
        played = passes(session, step("goto", path="/widget", actor="kim"), see("Another server"))
        assert played.errors == ("kim: GET /gone answered 404",)
        secret = {"Authorization": "Bearer ours"}
        assert passes(session, step("request", path="/away", headers=secret), see("Another")).errors == ()
        assert "Authorization" not in other.requests[-1].headers


@pytest.mark.parametrize("origin", ["*", "http://*", "http://a,*", "example.com", "http://a:b", "ftp://a"])
def test_an_origin_that_would_open_more_is_refused(browser, app, origin):
    with pytest.raises(Failure, match="is not an origin"), browser.session(app.url, origins=[origin]):
        pass


def test_commands_need_neither_chromium_nor_an_address(evidence, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))
    with (
        open_browser(evidence, Stop()) as browser,
        browser.session(None, passwords={"kim": PASSWORD}, command=shell, trace=True) as session,
    ):
        played = passes(
            session,
            step("run", command="""printf '%s|' {{password.kim}} 'a{{password.kim}}' "b{{password.kim}}" """),
            see("{{password.kim}}|a{{password.kim}}|b{{password.kim}}|"),
            step("expect_no_text", text="uid="),
        )
        assert played.page == "Exit code: 0\n[masked]|a[masked]|b[masked]|"
        assert (played.screenshot, played.trace, session.screenshot()) == (None, None, b"")
        assert "not there" in fails(session, step("expect_text", pattern="(?P<piece>Zq9)"))

        failing, absent = step("run", command="echo No; exit 2"), step("expect_no_text", text="Yes")
        assert "absence proves nothing" in fails(session, failing, absent)
        passes(session, failing, step("expect_status", status=2), absent)
        assert "status 137" in fails(session, step("run", command="exit 137"))
        assert "Use run" in fails(session, goto("/"))

        endless = step("expect_no_text", pattern="^(a|aa)+(a|aa)+\\1$")
        played = session.play([step("run", command=f"echo {'a' * 200}!"), endless])
        assert played.lost and "takes too long" in played.message


def test_a_password_that_was_not_supplied_stops_the_play_before_it_starts(session, app):
    app.requests.clear()
    with pytest.raises(Failure, match="actor sam") as caught:
        session.play([goto("/login"), step("fill", label="Password", value="{{password.sam}}")])
    assert caught.value.cause == "configuration" and app.requests == []


def sign_in(actor):
    return [
        step("goto", path="/login", actor=actor),
        step("fill", label="Password", value="{{password.kim}}"),
    ]


def test_a_password_reaches_the_application_and_no_evidence(browser, app, evidence):
    app.requests.clear()
    basic = {"Authorization": "Basic kim:{{password.kim}}"}
    with browser.session(app.url, passwords={"kim": PASSWORD}, trace=True) as session:
        plays = [
            passes(session, *sign_in("kim")),
            passes(
                session, click("Sign in"), see("Yours is {{password.kim}}"), *sign_in("sam"), click("Sign in")
            ),
            passes(
                session, step("request", path="/api", method="POST", body='"{{password.kim}}"', headers=basic)
            ),
            session.play([step("expect_header", name="Content-Type", text="{{password.kim}}")]),
        ]
    credentials = base64.b64encode(f"kim:{PASSWORD}".encode()).decode()
    assert json.loads(app.requests[-1].body) == PASSWORD
    assert app.requests[-1].headers["Authorization"] == f"Basic {credentials}"
    assert f"word={quote_plus(PASSWORD)}" in [request.body for request in app.requests]

    stored = [played.model_dump_json().encode() for played in plays]
    for played in plays[:2]:
        with zipfile.ZipFile(evidence.path(played.trace)) as trace:
            files = {name: trace.read(name) for name in trace.namelist()}
        stored += files.values()
    for telltale in ("Zq9x", "Wk4j", credentials[8:16]):
        assert [text[:200] for text in stored if telltale.encode() in text] == []
    assert "Yours is [masked]" in plays[1].page and "xxx[masked]" in plays[1].errors[0]

    logs = {name: text for name, text in files.items() if name.endswith((".trace", ".network"))}
    events = [json.loads(line) for text in logs.values() for line in text.splitlines()]
    assert {event["title"] for event in events if event["type"] == "context-options"} == {"kim", "sam"}
    assert b"word=[masked]" in files.values() and b"Basic " in b"".join(logs.values())


def test_a_picture_does_not_depend_on_the_password_that_the_page_shows(browser, app):
    def picture(word, secret):
        with browser.session(app.url, passwords={"kim": secret}) as session:
            passes(session, goto(f"/notes/7?a={quote(word)}"), see(word))
            return session.screenshot()

    first, second = "first-pass-1", "other-word-2"
    assert picture(first, first) == picture(second, second) != picture(second, first)
