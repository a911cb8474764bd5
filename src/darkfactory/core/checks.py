"""What checking a commit finds. Stored inside facts: a changed shape needs a migration."""

from typing import Literal

from darkfactory.core.contract import Contract


class Check(Contract):
    command: str
    verdict: Literal["passed", "flaky", "failed", "known_failures", "waived"]
    output: str = ""
    stored: str | None = None
    exit_code: int | None = 0
    """None if it was killed at a limit."""
    tests_run: int = 0
    """Zero without a report, or if the suite stopped early."""
    failed_tests: tuple[str, ...] = ()

    @property
    def comparable(self) -> bool:
        """Its report shows a suite that ran, so that new failures can be told from these."""
        return 0 < len(self.failed_tests) < self.tests_run


class Fault(Contract):
    text: str
    waivable: bool = True
    for_person: bool = False
    """The agent neither caused it nor can mend it."""
