"""The approver's page, read in a real browser."""

from playwright.sync_api import sync_playwright

from darkfactory.actions.report.pictures import highlights, pictures_of
from darkfactory.adapters.browser import find_chromium
from darkfactory.ledger.spending import usual_cost
from tests.support.cast import QUESTION, call, plan, ready, review, submit, task
from tests.support.world import SERVED

HOSTILE = (
    "</pre></td><script>window.ran=1</script><img src=x onerror=window.ran=1> "
    "![i](http://127.0.0.1:9/i) [l](javascript:window.ran=1) {{ 7*7 }}"
)


def test_each_criterion_leads_to_its_evidence_and_hostile_text_stays_text(world, cast, darkfactory):
    criteria = f"- AC-1 (FR-1): Given `tool </dev/null` and {HOSTILE}, when I visit, then I am greeted."
    sections = {"Goal": HOSTILE, "Acceptance Criteria": criteria}
    cast.will("requirements", [call("emit_questions", questions=[QUESTION])], ready(sections))
    cast.will("planner", plan(task("t1", title=HOSTILE)))
    cast.will(
        "coder",
        submit({"a.py": "1"}),
        submit({"<b>.txt": HOSTILE, "long.txt": "x\n" * 3100}, summary=HOSTILE),
    )
    cast.will("code_reviewer", review(("major", f"Wrong {HOSTILE}")), review(("minor", f"Rename {HOSTILE}")))
    first = [{"do": "goto", "path": "/first.html"}, {"do": "expect_text", "text": "<b>First"}]
    last = [{"do": "goto", "path": "/"}, {"do": "expect_text", "text": "Hello"}]
    cast.will("tester", [call("submit_script", steps=first + last)])
    world.start({"darkfactory.toml": SERVED, "first.html": "&lt;b>First"}).until("questions")
    assert "no evidence yet" in darkfactory.refuses("report", world.id)
    world.decide("answer", answers=(HOSTILE,))
    world.until("merge")

    path = darkfactory("report", world.id[:4]).stdout.strip()

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=find_chromium()) as browser,
    ):
        # The page must be harmless even where its content policy is not enforced.
        page, fetched = browser.new_page(bypass_csp=True), []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(f"file://{path}")
        row = page.get_by_role("row").filter(has_text="AC-1").first
        row.get_by_role("link", name="greeted passed").click()
        shown = page.locator("article:target img").evaluate_all(
            "all => all.map(a => a.naturalWidth && a.src)"
        )
        assert all(shown) and len(set(shown)) == 2
        assert page.locator("article:target figcaption").all_inner_texts() == [
            'At step 2. Checked: text "<b>First"',
            'At the end. Checked: text "Hello"',
        ]
        row.get_by_role("link", name="t1").click()
        verdicts = page.locator("article:target").text_content()
        text, links = page.inner_text("body"), page.locator("a").evaluate_all("all => all.map(a => a.href)")
        assert page.evaluate("window.ran") is None and page.locator("script, [onerror]").count() == 0

    assert {url for url in fetched if not url.startswith("data:")} == {f"file://{path}"}
    assert all(link.startswith(f"file://{path}#") for link in links)
    for expected in (
        world.run.head[:12],
        "sh check.sh: passed",
        "security reviewer passed",
        f"Wrong {HOSTILE}",
    ):
        assert expected in verdicts
    for expected in (f"+{HOSTILE}", f"Rename {HOSTILE}", f"Pat chose answer. Which greeting? {HOSTILE}"):
        assert expected in text
    assert "more lines of this file's diff are left out" in text
    assert f"${world.home.ledger.cost(world.id):.2f}" in text and "scenario writer\t1\t" in text

    room = world.home.evidence.path(world.run.acceptance.played["greeted"].screenshot).stat().st_size
    fitted = pictures_of(world.run, world.home.evidence, room)["greeted"]
    assert [bool(picture.data) for picture in fitted] == [False, True]
    assert highlights(world.run, world.home.evidence) == {"greeted": fitted[1]}

    markdown = darkfactory("report", world.id, "--output", "-").stdout
    assert "AC-1: greeted passed" in markdown and "coder: $" in markdown
    assert "<script" not in markdown and "![i](" not in markdown
    assert markdown.count("`tool </dev/null`") == 2
    assert "cannot be written" in darkfactory.refuses("report", world.id, "--output", "no/such/folder.html")

    assert usual_cost(world.home.ledger.database) is None
    world.finish()
    assert usual_cost(world.home.ledger.database) == (world.home.ledger.cost(world.id), 1)
