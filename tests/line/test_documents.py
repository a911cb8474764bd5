import json
import re
from pathlib import Path

import pytest

from darkfactory.core.errors import InputError
from tests.support.cast import SPEC, call, last_heard, ready, text_in

PUBLISHED = Path(__file__).parents[3] / "shared" / "specs"
STORY = """\
# Greeting

## Acceptance
- A visitor is greeted by name.
- A visitor can hide the greeting.

## Legal
Names are personal data.
"""
UNFINISHED = SPEC.replace("Open Items\n\nNone", "Open Items\n\n- Which greeting?").replace(
    "greeted by it.", "greeted by it.\n- AC-2 (FR-1): Given no name, then I am asked for one."
)


def parts_in(request):
    return json.loads(re.search("<document_parts>(.*)</document_parts>", text_in(request), re.DOTALL)[1])


def test_our_own_form_is_the_same_spec_however_it_comes_and_needs_no_model(world):
    untidy = "\ufeff---\nowner: Pat\n---\nDraft 2\n\n" + SPEC.replace("## Goal", "## GOAL").replace(
        "- ", "* [ ] "
    )
    pasted = SPEC.replace(" ", "\xa0").replace("\n", "\r")
    assert world.start(request=pasted).run.requested.spec == world.start(request=SPEC).run.requested.spec
    digests = {
        world.start(**given).until("spec").subject
        for given in ({"request": "", "spec": SPEC}, {"request": SPEC}, {"request": "", "spec": untidy})
    }

    assert (len(digests), world.server.requests) == (1, [])
    assert "The text above the title was set aside" in world.run.asking.text


def test_the_approver_of_an_own_spec_is_told_of_a_citation_that_does_not_hold(world):
    text = world.start(request="", spec=SPEC.replace("greeting.py:1-2", "greeting.py:40")).until("spec").text

    assert "The baseline cites greeting.py:40, which the base commit lacks." in text


def test_an_own_spec_with_a_request_goes_to_the_agent_and_the_difference_is_shown(world, cast):
    edit = call("emit_document_section", sections={"Non-Goals": "Other languages, and titles."})
    cast.will("requirements", [edit, call("emit_readiness")])

    text = world.start(request="Leave titles out", spec=SPEC).until("spec").text

    brief = text_in(cast.requests["requirements"][0]["messages"])
    assert "Leave titles out" in brief
    assert "FR-1: The greeting names the visitor." in brief
    assert "-Other languages.\n+Other languages, and titles." in text


def test_an_own_spec_with_an_open_item_loses_a_criterion_only_in_plain_sight(world, cast):
    cast.will("requirements", ready(), ready(coverage={"AC-2": "Dropped: every visitor has a name."}))
    world.start(request="", spec=UNFINISHED + "\n\n## Rollout\n\nOn a Monday.").until("spec")
    first, second = cast.requests["requirements"]
    assert '"Which greeting?" is still open' in text_in(first)
    assert '"AC-2": "Given no name' in last_heard(second)

    world.decide("revise", "Once more")
    text = world.until("spec").text

    assert "AC-2 (Given no name, then I am asked for one.): Dropped: every visitor has a name." in text
    assert world.run.spec.sections["Rollout"] == "On a Monday."


def test_a_marker_under_the_title_can_be_settled(world, cast):
    edit = call("emit_document_section", sections={"The text under the title": "Owner: Pat"})
    cast.will("requirements", [edit, call("emit_readiness")])

    world.start(request="", spec=SPEC.replace("\n\n", "\n\nOwner: TBD\n\n", 1)).until("spec")

    assert world.run.spec.markdown.startswith("# Greet by name\n\nOwner: Pat\n\n## Goal")


@pytest.mark.parametrize("given", [{"request": "", "spec": STORY}, {"request": STORY}])
def test_each_part_of_another_document_is_accounted_for_to_the_approver(world, cast, given):
    most = {"1": "Goal", "3": "Acceptance Criteria", "4": "AC-1", "7": "Guardrails"}
    reason = "Non-Goals: it needs accounts."
    attempts = (most, most | {"5": "AC-2"}, most | {"5": reason})
    cast.will("requirements", *(ready(coverage=coverage) for coverage in attempts))

    text = world.start(**given).until("spec").text

    first, second, third = cast.requests["requirements"]
    assert STORY.strip() in text_in(first)
    assert '{"5": "A visitor can hide the greeting."}' in last_heard(second)
    assert "sends 5 to AC-2, which the spec does not have" in last_heard(third)
    assert f"Line 5 (A visitor can hide the greeting.): {reason}" in text


@pytest.mark.skipif(not PUBLISHED.is_dir(), reason="The published specs are not part of the repository.")
@pytest.mark.parametrize(
    ("name", "first", "last", "criterion", "count"),
    [
        ("speckit-context-optin.md", "", "### Edge Cases", r"\d\. \*\*Given", 8),
        ("kiro-ears-photo-albums.md", "", None, r"\d\. ", 30),
        ("gitlab-template-notifications.md", "## Acceptance Criteria", "## Success Metrics", "- ", 5),
        ("gherkin-scanner-hook.md", "", None, r"\s*Scenario:", 24),
        ("rfc-symphony.md", "### 17.1", "## 18.", "- ", 86),
    ],
)
def test_a_published_spec_goes_whole_to_the_agent_with_every_criterion_listed(
    world, cast, name, first, last, criterion, count
):
    document = (PUBLISHED / name).read_text()
    cast.will("requirements", lambda request: ready(coverage=dict.fromkeys(parts_in(request), "Scope")))

    world.start(request="", spec=document).until("spec")

    [request] = cast.requests["requirements"]
    assert (world.run.requested.spec, document.strip() in text_in(request)) == (None, True)
    above = document[: document.index(first)].count("\n")
    lines = document[document.index(first) : last and document.index(last)].split("\n")
    criteria = {str(number) for number, line in enumerate(lines, above + 1) if re.match(criterion, line)}
    assert len(criteria) == count
    assert criteria <= parts_in(request).keys()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"request": "x" * 300_001}, "300,001 characters, and the limit is 300,000"),
        ({"request": "x" * 200_000, "spec": "y" * 200_000}, "400,000 characters"),
        ({"spec": "- [ ] it works\n" * 501}, "501 headings and criteria, and the limit is 500"),
        ({"spec": " \n"}, "The spec is empty"),
        ({"request": "PK\0\0"}, "not plain text"),
        ({"repos": ["."] * 201}, "between 1 and 200 repositories"),
        ({"urgency": 1001}, "between -1000 and 1000"),
    ],
)
def test_beyond_a_limit_no_run_is_made(world, given, message):
    with pytest.raises(InputError, match=message):
        world.start(**given)

    assert world.home.ledger.rows() == []
