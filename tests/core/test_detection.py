import json

import pytest

from darkfactory.core.config import Config, Uat, read_config
from darkfactory.core.detection import Files, guess_config
from darkfactory.core.installers import unusual_setup
from darkfactory.core.services import environment, ports_wanted


def guess(files, installed=("uv", "yarn", "corepack")):
    guessed = guess_config(Files(files, lambda path: files[path].encode()), installed.__contains__)
    assert read_config(guessed.commented.encode()) == guessed.config
    return guessed.config


def package(*dependencies, **scripts):
    return json.dumps({"dependencies": dict.fromkeys(dependencies, "1"), "scripts": scripts})


def test_a_manual_at_the_root_is_documentation():
    config = guess({"GUIDE.md": "", "PROMPT.md": "", "INSTALL.sh": "", "app/FAQ.md": ""})

    assert config.docs == (*Config().docs, "/GUIDE.md")


def test_python_and_node_projects_get_their_usual_commands():
    python = guess({"pyproject.toml": "[project]", "requirements.txt": "", "tests/test_app.py": ""})
    node = guess({"package.json": package(test="jest"), "package-lock.json": ""})

    assert python.setup[-1] == ".venv/bin/pip install -r requirements.txt -e . pytest"
    assert python.checks == (".venv/bin/python -m pytest -q",)
    assert (node.setup, node.checks) == (("npm ci",), ("npm test",))
    assert unusual_setup(python) == unusual_setup(node) == []


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": "[tool.ruff]", "index.html": ""},
        {"package.json": package(test="echo no tests && exit 1")},
        {"package.json": "[1", "pyproject.toml": "project = 1"},
        {"package.json": '{"scripts": {"test": 1}, "dependencies": []}'},
        {"examples/web/package.json": package("vite", test="jest"), "docs/requirements.txt": "sphinx"},
        {"$(web)/package.json": package("vite", test="jest")},
    ],
)
def test_nothing_is_guessed_without_evidence(files):
    assert guess(files) == Config()


@pytest.mark.parametrize(
    ("lock", "content", "installed", "install"),
    [
        ("uv.lock", "", ["uv"], "uv sync --frozen"),
        ("uv.lock", "", [], "~/uv/bin/uv sync --frozen"),
        ("poetry.lock", "", ["poetry"], "poetry install"),
        ("yarn.lock", "", ["yarn"], "yarn install --frozen-lockfile"),
        ("yarn.lock", "", [], "npx --yes yarn@1 install --frozen-lockfile"),
        ("yarn.lock", "__metadata:", ["corepack"], "corepack yarn install --immutable"),
        ("pnpm-lock.yaml", "", ["pnpm"], "pnpm install --frozen-lockfile"),
    ],
)
def test_the_lock_file_names_the_package_manager(lock, content, installed, install):
    manifest = "pyproject.toml" if lock in ("uv.lock", "poetry.lock") else "package.json"

    assert guess({manifest: "", lock: content}, installed).setup[-1] == install


def test_a_command_line_tool_is_accepted_without_a_server():
    assert guess({"pyproject.toml": '[project]\n[project.scripts]\nwc = "wc:main"'}).uat == Uat()


MONOREPO = {
    "api/manage.py": "",
    "api/requirements.txt": "Django\npsycopg[binary]>=3\ndjango-redis\n",
    "api/site/settings.py": '"django.contrib.auth"\nenv("DATABASE_URL")\nos.environ["REDIS_URL"]',
    "api/shop/tests.py": "",
    ".env.example": "SECRET_KEY=from-production\nSENTRY_DSN=https://errors.example\n",
    "web/package.json": package("vite", build="vite build", test="vitest"),
    "web/package-lock.json": "",
    "web/index.html": "",
    "web/vite.config.ts": "proxy: {'/api': 'http://localhost:8001'}",
}


def test_an_api_and_a_front_end_become_one_application():
    config = guess(MONOREPO)
    api, web = config.check_tables.values()

    assert (api.command, api.paths) == ("cd api && .venv/bin/python manage.py test --noinput", ("/api/",))
    assert (web.report_path, web.paths) == ("web/junit.xml", ("/web/",))
    assert config.build == ("cd web && npm run build",)
    assert config.uat.start.startswith("cd web && npx vite preview")
    assert "runserver" in config.uat.processes["api"].start and config.uat.actors == ("admin", "member")
    assert [service.kind for service in config.services.values()] == ["postgresql", "redis"]
    assert environment(config, [1, 2]) == {
        "SECRET_KEY": "only-for-tests",
        "DATABASE_URL": "postgresql://app:app@127.0.0.1:1/app",
        "REDIS_URL": "redis://127.0.0.1:2/0",
        "POSTGRES_PORT": "1",
        "REDIS_PORT": "2",
        "API_PORT": "8001",
    }


def test_workspaces_are_installed_once_and_checked_one_by_one():
    root = json.dumps({"workspaces": ["packages/*"], "scripts": {"test": "turbo test"}})
    config = guess({"package.json": root, "yarn.lock": "", "packages/ui/package.json": package(test="jest")})

    assert config.setup == ("yarn install --frozen-lockfile",)
    assert config.checks == ("cd packages/ui && yarn run test",)


def test_only_the_ports_that_a_configuration_uses_are_chosen_and_nothing_else_is_expanded():
    services = {name: {"kind": "redis"} for name in ("a", "b-c", "fixed", "unused")}
    env = {"URL": "${A_PORT}/$B_C_PORT/$FIXED_PORT", "KEY": "$HOME$A_PORTS$", "FIXED_PORT": "7"}
    config = Config(services=services, env=env)

    assert ports_wanted(config) == ["A_PORT", "B_C_PORT"]
    assert environment(config, [1, 2]) == env | {"URL": "1/2/7", "A_PORT": "1", "B_C_PORT": "2"}
