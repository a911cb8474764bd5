import subprocess
import sys

import pytest

from darkfactory.adapters.junit import read_report

SUITE = """
import pytest

@pytest.fixture
def leaky():
    yield
    raise OSError

def test_good(): pass
def test_bad(): assert False
def test_teardown(leaky): pass
def test_later(): pytest.skip()
"""


def test_a_real_pytest_report(tmp_path):
    (tmp_path / "test_shop.py").write_text(SUITE)
    subprocess.run(
        [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "--junitxml=report.xml"],
        cwd=tmp_path,
        capture_output=True,
    )
    assert read_report((tmp_path / "report.xml").read_bytes()) == {
        "test_shop::test_good": "passed",
        "test_shop::test_bad": "failed",
        "test_shop::test_teardown": "failed",
        "test_shop::test_later": "skipped",
    }


def test_nested_suites_and_tests_outside_any_suite():
    report = b"""<testsuites><testcase name="top"><failure/></testcase>
        <testsuite name="cart"><testsuite name="inner"><testcase name="adds"/></testsuite></testsuite>
        </testsuites>"""
    assert read_report(report) == {"top": "failed", "cart::adds": "passed"}


def test_a_pass_does_not_hide_a_failure_of_the_same_name():
    report = b'<testsuite><testcase name="a"><error/></testcase><testcase name="a"/></testsuite>'
    assert read_report(report) == {"a": "failed"}


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\xff\x00",
        b"<html/>",
        b"<testsuites/>",
        b"<testsuite><testcase",
        b'<?xml version="1.0" encoding="x"?><a/>',
    ],
)
def test_an_unreadable_or_empty_report_is_no_result(data):
    assert read_report(data) is None
