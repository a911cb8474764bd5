import pytest
from hypothesis import given
from hypothesis import strategies as st

from darkfactory.core.config import MAX_CONFIG_BYTES, Config, Uat, read_config
from darkfactory.core.errors import InputError
from darkfactory.core.patterns import matching

EXAMPLE = """\
setup = ["python3 -m venv .venv", ".venv/bin/pip install -e . pytest"]  # rerun when manifests change
build = []
checks = [".venv/bin/pytest -q"]

[env]
DATABASE_URL = "postgresql://localhost/shop"
WORKERS = 2

[services.db]
start = "scripts/run-postgres"
ready = "pg_isready -h localhost"

[uat]
seed = ".venv/bin/flask --app shop load-examples"
start = ".venv/bin/flask --app shop run --port $PORT"
health = "/"
"""


def test_the_whole_example_is_read_however_it_was_saved():
    config = read_config(EXAMPLE.encode())

    assert config.checks == (".venv/bin/pytest -q",)
    assert config.env == {"DATABASE_URL": "postgresql://localhost/shop", "WORKERS": "2"}
    assert config.services["db"].ready == "pg_isready -h localhost"
    assert config.uat.start.endswith("$PORT")
    assert read_config(EXAMPLE.replace("\n", "\r\n").encode("utf-8-sig")) == config
    assert read_config(config.toml.encode()) == config


words = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=20).map(lambda s: f"a{s}z")


@given(words, words)
def test_what_the_approver_is_shown_reads_back_as_the_same_configuration(command, value):
    config = Config(checks=(command,), env={"NAME": value}, uat=Uat(start=command))

    assert read_config(config.toml.encode()) == config


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('checks = ["pytest"', "is not valid TOML: .*Correct it"),
        ('check = ["pytest"]', "check: no such field. It takes the lists setup, build, checks"),
        ('checks = "pytest"', "checks: must be a list"),
        ('checks = [" "]', "checks.0: String should have at least 1 character"),
        ('checks = ["a\\u0000b"]', "checks.0: holds a NUL"),
        ('[env]\nA = "1"\nchecks = ["pytest"]', "env.checks: .*below them the tables"),
        ("[env]\nPYTHON = 3.10", "env.PYTHON: put this value in quotes"),
        ("[env]\nDEBUG = true", "env.DEBUG: put this value in quotes"),
        ('checks = [{ folder = "web" }]', "checks.0.run: Field required"),
        ('checks = [{ run = "t", folder = "a/../.." }]', "checks.0.folder: must be a relative path"),
        ('checks = [{ run = "t", folder = "a", report = "../../r.xml" }]', "checks.0: report must be a rel"),
        ('checks = [{ run = "t", timeout = 0 }]', "checks.0.timeout: Input should be greater than 0"),
        ('checks = [{ run = "t", paths = "web/" }]', "checks.0.paths: must be a list"),
        ('checks = ["t", { run = "t", timeout = 5 }]', "'t' is there twice"),
        ('[services.db]\nkind = "mysql"', "services.db.kind: Input should be 'postgresql' or 'redis'"),
        ('[services.db]\nkind = "redis"\nstart = "db"', "services.db: give either kind, or both"),
        ('[services.db]\nkind = "postgresql"\nuser = "a; b"', "services.db.user"),
        ('[env]\nDB_PORT = 70000\n[services.db]\nkind = "redis"', "env.DB_PORT must be a port's number"),
        ('[uat]\nactors = ["a-b", "A_B"]', "the names a-b and A_B are too alike"),
        ('[uat]\nstart = "serve"\nhealth = "health"', "uat.health"),
        ('[services.db]\nstart = "db"', "services.db: give either kind, or both start and ready"),
        ("[policy]\nrun_usd = 1000", "policy: no such field"),
        pytest.param("checks = " + "[" * 50_000, "is not valid TOML", id="deep"),
        pytest.param("checks = " + "1" * 5000, "is not valid TOML", id="long number"),
        pytest.param("#" * (MAX_CONFIG_BYTES + 1), "larger than 100,000 bytes", id="large"),
        (EXAMPLE.encode("utf-16")[:20], "not UTF-8 text. Save it as UTF-8"),
    ],
)
def test_a_bad_file_gets_one_line_that_names_the_place(content, message):
    with pytest.raises(InputError, match=f"^team.toml .*{message}") as refusal:
        read_config(content if isinstance(content, bytes) else content.encode(), "team.toml")

    assert "\n" not in str(refusal.value)


def test_by_default_documentation_is_only_what_no_application_reads():
    paths = ["README.md", "docs/use.md", "src/README.md", "src/docs/view.py", "app.py"]

    assert matching(Config().docs, paths) == ["README.md", "docs/use.md"]
