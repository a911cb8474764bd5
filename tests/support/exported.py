"""Runs exported tests as their owner would: with pytest-playwright, and without Dark Factory."""

import os
import subprocess
import sys
from xml.etree import ElementTree

from darkfactory.adapters.browser import find_chromium

CONFTEST = """
import sys
import pytest

sys.modules["darkfactory"] = None

@pytest.fixture(scope="session")
def browser_type_launch_args():
    return {{"executable_path": {chromium!r}}}
"""


def run_exported(folder, base_url=None, **env):
    """Each test's name and how it ended."""
    (folder / "conftest.py").write_text(CONFTEST.format(chromium=find_chromium()))
    options = ["-p", "pytest_playwright.pytest_playwright", "--junit-xml=report.xml", "--tb=short"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, *([f"--base-url={base_url}"] if base_url else [])],
        cwd=folder,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | env,
        capture_output=True,
        text=True,
    )
    print(done.stdout, done.stderr)

    def ending(case):
        failure = case.find("failure")
        if failure is not None and failure.get("message").startswith(("assert", "AssertionError")):
            return "failed"
        return "".join(f"{problem.tag}: {problem.get('message')}" for problem in case) or "passed"

    cases = ElementTree.parse(folder / "report.xml").iter("testcase")
    return {case.get("name").removesuffix("[chromium]"): ending(case) for case in cases}
