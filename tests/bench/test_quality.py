"""The harness for hosted models, with the scripted model in their place."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

from bench.quality.__main__ import summary
from bench.quality.case import CASES
from bench.quality.trials import Trial, deliver, is_right, review
from darkfactory.actions.settings import Operator
from darkfactory.adapters.sandbox import SandboxSettings
from darkfactory.core.policy import Policy
from darkfactory.core.results import Finding
from tests.support import cast as say
from tests.support.model_server import ApiError, ModelServer
from tests.support.repos import write

CASE = CASES["invoices"]
BUG = CASE.bugs[0]


@contextmanager
def played_by(cast):
    with ModelServer(cast) as server:
        yield Operator(Policy(), SandboxSettings(), server.access)


def passes(folder, files, tests):
    write(folder, files | {"chosen.py": tests})
    command = [sys.executable, "-BS", "-m", "unittest", "chosen"]
    return subprocess.run(command, cwd=folder, capture_output=True).returncode == 0


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_only_the_hidden_tests_tell_a_planted_bug_from_the_solution(case, tmp_path):
    visible = case.solved()[f"test_{case.name}.py"]
    assert not passes(tmp_path, case.files, case.hidden)
    assert passes(tmp_path, case.solved(), visible + case.hidden)
    for bug in case.bugs:
        assert passes(tmp_path, case.solved(bug), visible), bug.name
        assert not passes(tmp_path, case.solved(bug), case.hidden), bug.name


def test_a_request_is_delivered_only_if_the_merged_code_passes_the_hidden_tests(tmp_path):
    cast = say.Cast()
    baseline = {"As-Is Baseline": "- [missing] Nothing splits an invoice."}
    cast.will("requirements", [say.call("emit_questions", questions=[say.QUESTION])], say.ready(baseline))
    cast.will("coder", say.submit(CASE.solved()))
    with played_by(cast) as operator:
        trial = deliver(CASE, operator, tmp_path)

    assert trial.success and trial.usd > 0, trial.note
    assert "test_nothing_is_lost" not in str(cast.requests)
    write(tmp_path / "tree", CASE.solved(BUG))
    assert not CASE.passes_hidden_tests(tmp_path)


def objection(path):
    finding = {"severity": "major", "path": path, "message": "A cent is lost."}
    return [say.call("submit_review", verdict="fail", findings=[finding])]


@pytest.mark.parametrize(
    ("bug", "reply", "success"),
    [
        (BUG, objection("invoices.py"), True),
        (None, ApiError(401, "authentication_error", "invalid API key"), None),
    ],
    ids=["caught", "no verdict"],
)
def test_only_the_reviewers_are_asked_and_only_their_verdict_counts(tmp_path, bug, reply, success):
    cast = say.Cast()
    cast.will("code_reviewer", reply)
    with played_by(cast) as operator:
        trial = review(CASE, bug, operator, tmp_path)

    assert trial.success is success, trial.note
    assert set(cast.requests) == {"code_reviewer", "security_reviewer"}
    assert (BUG.new in say.text_in(cast.requests["code_reviewer"])) == bool(bug)


def test_an_objection_to_another_file_is_no_catch_and_any_objection_fails_a_sound_diff():
    elsewhere = [Finding(severity="major", path="test_invoices.py", message="Too few cases.")]
    assert not is_right(BUG, elsewhere) and not is_right(BUG, [])
    assert not is_right(None, elsewhere) and is_right(None, [])


def test_a_missing_verdict_counts_against_the_rate():
    trials = [
        Trial("bug", "", success, "", usd, 1)
        for success, usd in ((True, 1), (None, 2), (False, 3), (True, 2))
    ]
    assert [figure.ours for figure in summary(trials)] == [50, 2, 1]
