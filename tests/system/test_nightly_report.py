from dataclasses import replace

from darkfactory.actions.home import Home
from darkfactory.actions.settings import operator_from_environment
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.adapters.masking import MASK
from darkfactory.flows.reconcile import Report


def test_a_secret_that_only_a_block_holds_is_masked(tmp_path):
    report, token = Report(home := Home(tmp_path)), "a-token-of-no-known-shape"

    def look():
        operator = operator_from_environment()
        home.adopt(replace(operator, gitlab=GitLabAccess(url="http://127.0.0.1:1", token=token)))
        yield f"Saw {token}"
        raise ValueError(token)

    report.note(report.repaired, look, "Failed")

    assert report.lines == [f"Failed: {MASK}", f"Saw {MASK}"]
