"""A suite that writes no JUnit report, as Django's, is counted all the same."""

import pytest

from darkfactory.adapters.unittest_summary import count_in_summary
from tests.support.meddling import begin

SUITE = """
import unittest

class Suite(unittest.TestCase):
    def test_one(self): pass
    def test_two(self): pass
    @unittest.skip("Later")
    def test_three(self): pass
"""


def test_the_baseline_counts_the_tests_that_unittest_ran(world):
    files = {"darkfactory.toml": 'checks = ["python3 -m unittest"]\n', "test_suite.py": SUITE}
    begin(world, files).until("spec")

    assert [check.tests_run for check in world.run.base_checks.checks] == [2]


@pytest.mark.parametrize(
    ("output", "count"),
    [
        ("Ran 6 tests in 6.284s\n\nOK\nDestroying test database for alias 'default'...\n", 6),
        ("Ran 9 tests in 1.0s\n\nOK\nRan 1 test in 0.1s\n\nOK (expected failures=1)\n", 1),
        ("Ran 6 tests in 9.278s\n\nFAILED (errors=2)\n", 0),
        ("All checks passed!\n", 0),
    ],
)
def test_only_the_last_passing_summary_counts(output, count):
    assert count_in_summary(output) == count
