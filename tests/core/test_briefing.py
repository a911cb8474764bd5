from darkfactory.core import briefing
from tests.support.records import offered_for_merging


def test_what_a_script_does_not_check_is_one_risk():
    run = offered_for_merging()
    run.scripts["archived"] = run.scripts["archived"].model_copy(update={"unchecked": "The email."})
    assert briefing.risks(run, run.asking) == ["archived does not check: The email."]
