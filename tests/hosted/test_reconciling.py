"""What people do to merge requests and branches behind the factory's back is repaired, or reported."""

from darkfactory.core.facts import Directed, Failed
from tests.support.cast import review
from tests.support.hosted import CI
from tests.support.waiting import eventually


def meanwhile(cast, *deeds):
    """One during each code review, which then passes."""
    cast.will("code_reviewer", *(lambda _, deed=deed: (deed(), review())[1] for deed in deeds))


def test_a_retargeted_final_request_is_a_draft_until_it_is_set_back(world):
    world.connect(merge_token=world.lead.token)
    world.host().start().until("merge")
    final = world.final
    assert "Only a Maintainer" in world.say(final, world.dev, "@factory approve")
    world.project.push(world.dev, "elsewhere", {"x": "x"})
    final.retarget(world.dev, "elsewhere")
    world.look()
    assert "now targets elsewhere" in world.until("failure").text and final.draft

    final.retarget(world.dev, "main")
    world.say(final, world.dev, "@factory retry")
    world.until("merge")
    assert not final.draft

    final.retarget(world.dev, "elsewhere")
    final.merge(world.dev)
    assert world.look().outcome == "rejected"
    assert "merged into elsewhere, not main" in world.facts(Directed)[-1].text


def test_a_deleted_base_is_reported_and_a_draft_stays_one_until_it_has_evidence(world):
    base = world.host().project.push(world.lead, "release", {"VERSION": "1"})
    world.start(base="release").until("merge")
    final = world.project.merge_requests[-1]
    world.project.delete_branch(world.lead, "release")
    world.look()
    assert "no branch 'release' any more" in world.until("failure").text and final.draft

    final.set_draft(world.dev, False)
    world.look()
    world.settle()
    assert final.draft

    world.project.set_branch(world.lead, "release", base)
    world.decide("retry")
    world.until("merge")
    final.set_draft(world.dev)
    world.look()
    assert world.settle().asking.topic == "merge" and final.draft

    world.project.delete_branch(world.dev, world.integration)
    assert world.look().outcome == "rejected"
    assert f"its branch deleted. Its last head was {world.run.head}" in world.facts(Directed)[-1].text


def test_deleted_branches_are_made_again_and_a_closed_request_is_put_to_a_person(world, cast):
    def delete_both():
        world.project.delete_branch(world.dev, world.integration)
        world.project.delete_branch(world.dev, branch := world.task_requests[0].source_branch)
        eventually(lambda: branch in world.project.branches())

    meanwhile(cast, delete_both)
    world.host(CI).project.ci = lambda *_: None
    assert "has been closed. Reopen it" in world.start().until("failure").text

    world.task_requests[0].reopen(world.dev)
    world.decide("retry")
    world.until("merge")
    assert world.project.read(world.integration, "feature_1.py") and world.status.tasks[0].attempts == 1

    world.project.merge_requests.remove(world.final)
    assert world.look().outcome == "rejected" and "was deleted" in world.facts(Directed)[-1].text
    assert world.integration in world.project.branches()


def test_a_task_request_that_was_merged_elsewhere_is_replaced(world, cast):
    def merge_elsewhere():
        world.project.push(world.dev, "elsewhere", {"x": "x"})
        world.task_requests[0].retarget(world.dev, "elsewhere")
        world.task_requests[0].merge(world.dev)

    meanwhile(cast, merge_elsewhere)
    world.host().start().until("merge")
    assert [each.target_branch for each in world.task_requests] == ["elsewhere", world.integration]
    assert world.project.read(world.integration, "feature_1.py") and world.facts(Failed) == []


def test_a_reviewed_fixup_leaves_no_draft_and_an_unreviewed_push_lands_unverified(world, cast):
    def push(branch):
        world.project.push(world.dev, branch, {"typo.py": branch}, "fixup! Greet")

    meanwhile(cast, lambda: push(world.task_requests[0].source_branch))
    world.host().start().until("merge")
    push(world.integration)
    world.look()
    world.until("merge")
    assert not world.final.draft and world.facts(Failed) == []

    world.project.push(world.dev, world.integration, {"unseen.py": "1\n"})
    world.final.merge(world.lead)
    assert world.look().outcome == "merged" and not world.run.landing.verified
    assert world.integration in world.project.branches()
