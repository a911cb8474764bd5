import pytest

from darkfactory.core.config import Config
from darkfactory.core.installers import is_plain_install, only_installs, setup_inputs, unusual_setup


@pytest.mark.parametrize(
    "command",
    [
        "python3 -m venv .venv && .venv/bin/pip install -e '.[dev]' \"pytest>=8\"",
        ".venv/bin/python -m pip install -r requirements.txt",
        "uv sync --frozen",
        "npm ci",
        "cd web && corepack yarn add ms",
        "npx --yes yarn@1 install --frozen-lockfile",
        "~/uv/bin/uv sync",
        "npm install @scope/name@^2",
        "go mod download",
    ],
)
def test_a_package_managers_own_install_is_plain(command):
    assert is_plain_install(command)


@pytest.mark.parametrize(
    "command",
    [
        "make setup",
        "cd web && make",
        "cd $(cat folder) && npm ci",
        "npx --yes bun install",
        "npm ci; sh other.sh",
        "npm ci\nsh other.sh",
        "npm ci | sh",
        "npm ci && npm run prepare",
        "npm install $(cat names)",
        "npm install `cat names`",
        "npm ci --registry=mirror.example",
        "pip install -i mirror.example flask",
        "pip install '--extra-index-url' mirror.example flask",
        "pip install git+https://git.example/tool",
        "PIP_INDEX_URL=mirror.example pip install flask",
    ],
)
def test_any_other_program_or_address_is_not(command):
    assert not is_plain_install(command)


def test_a_variable_that_steers_an_installer_is_as_unusual_as_the_option():
    env = {"PIP_INDEX_URL": "https://mirror.example", "npm_config_registry": "x", "DATABASE_URL": "sqlite://"}

    assert unusual_setup(Config(setup=("npm ci", "make"), env=env)) == [
        "PIP_INDEX_URL=https://mirror.example",
        "npm_config_registry=x",
        "make",
    ]
    assert unusual_setup(Config(env=env)) == []


def test_setup_depends_on_manifests_and_the_files_that_it_names():
    files = dict.fromkeys(["app.py", "web/package.json", "deps.in", "Makefile", "tools/get.sh"], "blob")

    def inputs(*setup):
        return set(setup_inputs(Config(setup=setup), files))

    assert inputs("pip install -e . -r deps.in") == {"web/package.json", "deps.in"}
    assert inputs("make", "./tools/get.sh") == {"web/package.json", "Makefile", "tools/get.sh"}
    assert inputs("pip install '.[dev]'") == set(files)


def test_a_new_top_level_package_needs_a_new_editable_install_and_a_changed_one_does_not():
    def inputs(*paths, blob="1"):
        files = dict.fromkeys(paths, blob) | {"api/pyproject.toml": "1"}
        return setup_inputs(Config(setup=("pip install -e api",)), files)

    assert inputs("api/a/__init__.py") == inputs("api/a/__init__.py", "api/a/b/__init__.py", blob="2")
    assert inputs("api/a/__init__.py") != inputs("api/a/__init__.py", "api/b/__init__.py")


def test_where_reads_cannot_be_seen_only_a_bare_install_is_taken_to_ignore_the_sources():
    assert only_installs(Config(setup=("npm ci",)), ["web/node_modules/", ".venv/"])
    assert not only_installs(Config(setup=("npm ci",)), ["node_modules/", "dist/"])
    assert not only_installs(Config(setup=("npm ci", "make")), ["node_modules/"])
