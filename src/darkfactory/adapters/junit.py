"""Test-by-test results from a JUnit XML report."""

from typing import Literal

from junitparser import JUnitXml, JUnitXmlError, Skipped, TestCase

Outcome = Literal["passed", "failed", "skipped"]

_BEST_TO_WORST: tuple[Outcome, ...] = ("passed", "skipped", "failed")


def read_report(data: bytes) -> dict[str, Outcome] | None:
    """Outcomes by `class::name`; None if the report is unreadable or holds no test."""
    try:
        report = JUnitXml.fromstring(data.lstrip())
    except (SyntaxError, ValueError, LookupError, JUnitXmlError):
        return None
    # Node's runner puts tests that are in no suite directly under the root.
    cases = [(None, case) for case in report.iterchildren(TestCase)]  # type: ignore[no-untyped-call]
    cases += [(suite.name, case) for suite in report for case in suite]
    outcomes: dict[str, Outcome] = {}
    for suite_name, case in cases:
        test = "::".join(filter(None, (case.classname or suite_name, case.name)))
        # One id can appear twice, such as a pass and then an error in teardown.
        outcomes[test] = max(outcomes.get(test, "passed"), _outcome(case), key=_BEST_TO_WORST.index)
    return outcomes or None


def _outcome(case: TestCase) -> Outcome:
    if any(not isinstance(result, Skipped) for result in case.result):
        return "failed"
    return "skipped" if case.result else "passed"
