"""The manual builds, and what it says can be typed."""

import json
import re
import subprocess
import sys
import tomllib
from types import UnionType
from typing import Annotated, Union, get_args, get_origin
from xml.etree import ElementTree

import pytest
from pydantic import BaseModel
from typer.main import get_command

from darkfactory.actions.home import VARIABLES
from darkfactory.actions.settings import operator_from_environment
from darkfactory.actions.variables import Variables
from darkfactory.cli.main import COMMANDS, app_for
from darkfactory.core import reducer
from darkfactory.core.config import read_config
from darkfactory.core.script import Script
from scripts import reference
from tests.support.manual import CHECKOUT, PAGES, blocks_in, commands_among, lines_in, spans_in

COMMANDS = get_command(app_for(COMMANDS)).commands
WRITTEN = [page for page in PAGES if page.parent != reference.FOLDER]
each_page = pytest.mark.parametrize("page", WRITTEN, ids=lambda page: page.name)


def code_in(page):
    return [*lines_in(page), *spans_in(page)]


def test_the_site_builds_strictly_and_loads_nothing_from_elsewhere(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    built = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)

    assert built.returncode == 0, built.stderr
    html = "".join(page.read_text() for page in tmp_path.rglob("*.html"))
    assert "Quick start" in html
    # The theme fetches Mermaid from a CDN as soon as a page has such a diagram.
    assert not re.findall(r'<(?:script|link|img|iframe)[^>]+="(?:https?:)?//[^"]*|class="mermaid"', html)


def test_the_reference_is_current():
    stale = [path.name for path, text in reference.pages().items() if path.read_text() != text]
    assert not stale, "Run `make docs`."


def test_the_diagram_of_the_stages_follows_the_reducers_rules():
    drawn = ElementTree.parse(CHECKOUT / "docs/images/stages.svg").iterfind(".//*[@font-weight='bold']")
    stages = [each.text for each in drawn if "person" not in each.text]

    assert stages == [rule.__name__ for rule in reducer._RULES]


def test_the_readme_lists_every_page_and_its_links_lead_somewhere():
    links = re.findall(r"\]\(([^):#]+)[)#]", (CHECKOUT / "README.md").read_text())
    assert [link for link in links if not (CHECKOUT / link).exists()] == []
    assert {page for page in PAGES if page.parent != CHECKOUT} <= {CHECKOUT / link for link in links}


def parse(name, *words):
    """A command or its last option may be named without arguments. [Brackets] mark what is optional."""
    context = COMMANDS[name].context_class(COMMANDS[name])
    given = [word.strip("[]") for word in words]
    if any(
        given[-1:] == each.opts[:1] and not getattr(each, "is_flag", True) for each in COMMANDS[name].params
    ):
        given.append("VALUE")
    _, surplus, _ = COMMANDS[name].make_parser(context).parse_args(given)
    if surplus:
        raise ValueError(f"{name} does not take {surplus}")


@each_page
def test_commands_parse(page):
    short = [f"darkfactory {span}" for span in spans_in(page) if re.match(r"[a-z]+ (RUN|--)", span)]
    ours = [words for words in commands_among(short) if words[0] in COMMANDS or words[1] == "RUN"]
    for words in [*commands_among(code_in(page)), *ours]:
        if words != ["--help"]:
            parse(*words)


@pytest.mark.parametrize("wrong", ["aprove RUN", "approve RUN --force", "cancel RUN now"])
def test_a_wrong_command_would_not(wrong):
    with pytest.raises(Exception, match=r"aprove|--force|now"):
        parse(*wrong.split())


def leads_somewhere(annotation, path):
    origin, arguments = get_origin(annotation), get_args(annotation)
    if not path:
        return True
    if origin in (Annotated, Union, UnionType):
        return any(leads_somewhere(each, path) for each in arguments)
    if origin is dict:
        return leads_somewhere(arguments[1], path[1:])
    fields = annotation.model_fields if isinstance(annotation, type(BaseModel)) else {}
    return path[0] in fields and leads_somewhere(fields[path[0]].annotation, path[1:])


def is_read(variable):
    return variable in VARIABLES or leads_somewhere(Variables, variable.lower().split("_", 1)[1].split("__"))


@each_page
def test_variables_and_make_targets_exist(page):
    targets = re.findall(r"^([a-z-]+):", (CHECKOUT / "Makefile").read_text(), re.MULTILINE)
    made = [target for text in code_in(page) for target in re.findall(r"^make ([a-z-]+)", text)]
    assert set(made) <= set(targets)
    assert [name for name in re.findall(r"DARKFACTORY_\w*[A-Z]", page.read_text()) if not is_read(name)] == []


@each_page
def test_named_source_files_exist(page):
    ours = r"(tests|bench|core|actions|adapters|agents|ledger|flows|blocks|demo)/[a-z0-9_/*.]*"
    named = [span for span in spans_in(page) if re.fullmatch(ours, span)]
    roots = (CHECKOUT, CHECKOUT / "src/darkfactory")
    assert [path for path in named if not any(any(root.glob(path)) for root in roots)] == []


def test_the_listed_variables_are_those_that_the_code_reads():
    source = (CHECKOUT / "src/darkfactory/actions/home.py").read_text()
    assert set(re.findall(r'(?:get|_store)\("(DARKFACTORY_\w+)"', source)) == set(VARIABLES)
    assert not is_read("DARKFACTORY_POLICY__RUN_EUR")


def test_examples_load(monkeypatch):
    configurations = [block for page in PAGES for block in blocks_in(page, "toml")]
    scripts = [block for page in PAGES for block in blocks_in(page, "json")]
    lines = "\n".join(line for page in WRITTEN for line in lines_in(page))
    settings = re.findall(r"^(?:export )?(DARKFACTORY_\w+)='?(.*?)'?$", lines, re.MULTILINE)
    assert configurations and scripts and settings

    for block in configurations:
        read_config(block.encode())
    for block in scripts:
        Script.model_validate(json.loads(block))
    for name, value in settings:
        monkeypatch.setenv(name, value)
    assert operator_from_environment().policy.run_usd == 20


def test_the_changelog_has_this_version():
    version = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]
    assert f"## {version}" in (CHECKOUT / "CHANGELOG.md").read_text()
