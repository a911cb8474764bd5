from darkfactory.core import askings
from darkfactory.core.actions import Admit, Land, Step
from darkfactory.core.facts import Event, Failed
from darkfactory.core.fold import fold
from tests.support.ledgers import REQUESTED, RUN


def asked_about(action):
    run = fold(RUN, [Event(1, 0, "", REQUESTED)])
    failed = Failed(cause="transient", message="The remote end hung up.")
    return askings.failure(run, Step(action, "slot", key="key"), failed).fact.text


def test_a_person_hears_that_a_merge_whose_answer_was_lost_may_have_happened():
    assert "may already be on main" in asked_about(Land(head="a" * 40, base="b" * 40))
    assert "may already" not in asked_about(Admit())
