"""Everything that a person can do in the Prefect UI, done there in Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright

from darkfactory.adapters.browser import find_chromium
from darkfactory.core.facts import Decided
from tests.support.cast import QUESTION, Held, call, last_heard, submit, text_in
from tests.support.model_server import API_KEY
from tests.support.repos import git
from tests.support.waiting import PATIENCE_SECONDS, endless, eventually, running
from tests.system.ui import UI

pytestmark = pytest.mark.timeout(900)
SLOW_ANIMATION = """
    requestAnimationFrame = draw => setTimeout(() => draw(performance.now()), 500);
    cancelAnimationFrame = clearTimeout;
"""


@pytest.fixture(scope="module")
def unstarted(unstarted):
    """The environment has no key, so every run here depends on the block."""
    del unstarted.env["ANTHROPIC_API_KEY"], unstarted.env["ANTHROPIC_BASE_URL"]
    return unstarted


@pytest.fixture(scope="module")
def signed_in(unstarted):
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=find_chromium()) as browser,
    ):
        page = browser.new_page(viewport={"width": 1300, "height": 1000})
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        # With no graphics card, drawing a run's timeline at full speed takes a whole core.
        page.add_init_script(SLOW_ANIMATION)
        ui = UI(page, unstarted.up())
        ui.sign_in()
        yield ui


@pytest.fixture
def ui(signed_in, factory):
    with factory.block("model", api_key=API_KEY, base_url=factory.server.url):
        yield signed_in
    signed_in.page.goto("about:blank")


def test_a_run_is_started_and_decided_in_the_ui_through_to_the_merge(ui, factory):
    job, requested = factory.job(), []
    ui.page.on("request", lambda request: requested.append(request.url))
    bait = f'![x]({factory.url}/bait.png) <img src="{factory.url}/bait.png"> <b>bold</b>'
    questions = [QUESTION | {"context": bait}, QUESTION | {"text": f"Which farewell? {bait}"}]
    written, readiness = job.ready()
    written["input"]["sections"]["Scope"] = bait
    job.cast.will("requirements", [call("emit_questions", questions=questions)], [written, readiness])
    job.cast.will("coder", [call("submit_work", summary="Stuck.", blocked_reason=f"No database. {bait}")])
    job.cast.will("coder", submit({"named.py": "NAME = 1\n"}, summary=bait))

    job.adopt(ui.trigger("deliver", {"Request": job.request, "Repository": str(job.repo)}))

    ui.open_form(job, "questions")
    expect(ui.dialog).to_contain_text(f"{job.id} {job.request} · Answer the questions (⋮ → Resume)")
    ui.select("Question 1", "Hi")
    assert ui.resume(fields={"Or your own answer to question 2": "Tschüss {{ 1 + 1 }}"}) is None
    job.until(lambda: job.run.answers)
    assert [(each.answer, each.by) for each in job.run.answers] == [
        ("Hi", "Sam"),
        ("Tschüss {{ 1 + 1 }}", "Sam"),
    ]

    ui.open_form(job, "spec")
    expect(ui.dialog.locator("img, b")).to_have_count(0)
    expect(ui.dialog).to_contain_text(f"Cost: ${job.ledger.cost(job.id):.2f} so far, of a $50.00 cap.")
    expect(ui.dialog.get_by_text("so no acceptance test runs").first).to_be_visible()
    ui.dialog.get_by_text("Show the whole spec").click()
    expect(ui.dialog.get_by_text("Standard library only.")).to_be_visible()
    spec_page = ui.dialog.get_by_role("link", name="spec", exact=True).get_attribute("href")
    assert ui.resume("revise") is None
    job.logs("A form decided nothing: Say what should change.")
    ui.open_form(job, "spec")
    expect(ui.dialog).to_contain_text("The last reply was not recorded. Say what should change.")
    assert ui.resume("approve") is None
    job.until(lambda: job.run.frozen)
    ui.page.goto(factory.url + spec_page)
    expect(ui.page.get_by_text(job.run.spec_draft.digest[:12]).first).to_be_visible()

    ui.open_form(job, "task")
    expect(ui.dialog.locator("blockquote")).to_contain_text("No database.")
    expect(ui.dialog.locator("img, b")).to_have_count(0)
    assert ui.resume("retry", {"Comment": "Use a file."}) is None
    job.until(lambda: len(job.cast.requests["coder"]) == 2)
    assert "Use a file." in last_heard(job.cast.requests["coder"][1])

    ui.open_form(job, "merge")
    assert git(job.repo, "log", "--format=%s") == "first"
    assert ui.resume("approve") is None

    assert job.outcome() == "merged"
    assert (job.repo / "named.py").read_text() == "NAME = 1\n"
    assert [(each.choice, each.via) for each in job.facts(Decided)] == [
        (choice, "form") for choice in ("answer", "approve", "retry", "approve")
    ]
    job.reaches("Merged")
    assert [
        url for url in requested if "bait" in url or not url.startswith((factory.url, "blob:", "data:"))
    ] == []


def test_a_stale_form_and_an_empty_resume_decide_nothing(ui, factory):
    job = factory.job().start()
    ui.open_form(job, "spec")

    def send_once_the_run_has_moved_on(route):
        job.decide("spec").suspended("merge")
        route.continue_()

    ui.page.route("**/resume", send_once_the_run_has_moved_on, times=1)
    assert "asking" in ui.resume("approve")
    for nothing in ({}, {"run_input": {}}, {"run_input": {"decision": "approve", "name": "Sam"}}):
        assert factory.api(f"/flow_runs/{job.flow_run_id}/resume", nothing)["status"] == "REJECT"

    assert [each.by for each in job.facts(Decided)] == ["Pat"]
    assert factory.state(job.flow_run_id)["name"] == "Suspended"
    assert git(job.repo, "log", "--format=%s") == "first"


def test_a_request_that_cannot_start_says_why_in_its_log(ui, factory):
    flow_run_id = ui.trigger("deliver", {"Request": "Greet people", "Repository": "greeter"})

    assert factory.ended(flow_run_id)["name"] == "Refused"
    ui.visit(f"/runs/flow-run/{flow_run_id}")
    expect(ui.page.get_by_role("log")).to_contain_text("Give the repository as a full path")
    assert "Traceback" not in factory.log(flow_run_id)
    assert factory.home.ledger.untidied() == []


def test_cancel_ends_a_suspended_run(ui, factory):
    job = factory.job().start()
    job.suspended("spec")
    job.until(lambda: (row := job.ledger.row(job.id)).settled == row.version)

    ui.cancel(job.flow_run_id)

    assert job.outcome() == "cancelled"
    job.until(job.is_at_rest)


def test_cancel_hangs_up_on_the_model(ui, factory):
    job, held = factory.job(), Held([])
    job.cast.will("requirements", held)
    job.start(specified=False).until(held.asked.is_set)
    factory.server.hung_up.clear()

    ui.cancel(job.flow_run_id)

    job.until(factory.server.hung_up.is_set)
    assert job.outcome() == "cancelled"
    job.reaches("Cancelled")
    job.until(job.is_at_rest)
    assert job.calls() == []


def test_cancel_ends_the_coders_commands(ui, factory):
    job, seconds = factory.job(), endless()
    job.cast.will("coder", [call("run_command", command=f"setsid sleep {seconds} & sleep {seconds}")])
    job.start().decide("spec").until(lambda: len(running(seconds)) == 2)

    ui.cancel(job.flow_run_id)

    assert job.outcome() == "cancelled"
    assert running(seconds) == []


def test_steering_replaces_what_the_coder_was_doing(ui, factory):
    job, held = factory.job(), Held(submit({"late.py": "LATE = 1\n"}))
    job.cast.will("coder", held, submit({"steered.py": "STEERED = 1\n"}))
    job.start().decide("spec").until(held.asked.is_set)

    fields = {"Run": f"{job.id} Greet by name", "Instruction": "Call it steered.py.", "Your name": "Sam"}
    assert factory.ended(ui.trigger("steer", fields))["name"] == "Completed"
    job.finish()

    assert "Call it steered.py." in text_in(job.cast.requests["coder"][1])
    assert sorted(path.name for path in job.repo.glob("*.py")) == ["greeting.py", "steered.py"]
    job.until(lambda: "Interrupted" in [each["state_name"] for each in job.task_runs()])
    late = factory.ended(factory.trigger("steer", run_id=job.id, instruction="Again.", name="Sam"))
    assert (late["name"], late["message"]) == ("Refused", f"Run {job.id} has ended: it was merged.")


def test_blocks_made_and_edited_in_the_ui_supply_the_key_and_the_policy(signed_in, factory):
    ui, job = signed_in, factory.job()
    refusal = factory.ended(factory.trigger("deliver", request=job.request, repo=str(job.repo)))
    assert "There is no model API key" in refusal["message"]

    def save(path, fields):
        ui.visit(path)
        ui.fill(fields)
        with ui.page.expect_response(
            lambda sent: "/block_documents/" in sent.url and sent.status in (201, 204)
        ) as saved:
            ui.page.get_by_role("button", name="Save").click()
        return saved.value

    fields = {"Name": "default", "API key": API_KEY, "Base URL": "not yet"}
    model = save("/blocks/catalog/dark-factory-model/create", fields).json()
    policy = save("/blocks/catalog/dark-factory-policy/create", {"Name": "default", "Attempts": "2"}).json()
    save(f"/blocks/block/{model['id']}/edit", {"Base URL": factory.server.url})
    eventually(lambda: not factory.station.running().problem)
    started = factory.cli("run", job.request, "--repo", job.repo, "--detach")
    job.id = started.stdout.strip()

    assert started.returncode == 0, started.stderr
    job.asking("spec")
    assert job.run.policy.attempts == 2
    ui.visit(f"/blocks/block/{model['id']}")
    expect(ui.page.get_by_text(factory.server.url)).to_be_visible()
    assert API_KEY not in ui.page.content() + factory.log(job.flow_run_id)
    assert not any(
        API_KEY.encode() in path.read_bytes() for path in factory.station.folder.glob("prefect.db*")
    )
    for block in (model, policy):
        factory.api(f"/block_documents/{block['id']}", method="DELETE")
