"""Python projects: pip, uv or Poetry, pytest, and Django, Flask or FastAPI."""

import posixpath
import re
import shlex
from collections.abc import Callable

from darkfactory.core.config import CheckTable
from darkfactory.core.detection.findings import Files, Part

MANIFESTS = ("pyproject.toml", "setup.py", "requirements.txt", "manage.py")

_PYTHON = ".venv/bin/python"
_VENV = "python3 -m venv .venv"
_FOR_TESTS = ("test", "tests", "testing", "dev", "develop", "development", "local")
_ENTRY_FILES = ("app.py", "main.py", "wsgi.py", "asgi.py", "server.py", "/*/__init__.py", "!test*/**")
_ACCOUNTS = """\
import os
from django.contrib.auth import get_user_model
User = get_user_model()
for name in ("admin", "member"):
    user = User(**{User.USERNAME_FIELD: name, "email": f"{name}@example.com"})
    user.is_staff = user.is_superuser = name == "admin"
    user.set_password(os.environ[f"UAT_PASSWORD_{name.upper()}"])
    user.save()
"""
_VERIFIED = "    user.emailaddress_set.create(email=user.email, verified=True, primary=True)\n"


def detect(files: Files, installed: Callable[[str], bool]) -> Part | None:
    requirements = _requirement_files(files)
    declared = files.text(*files.find("/*requirements*.txt", "/requirements/"), "pyproject.toml", "setup.py")
    part = Part(files, packages=set(re.findall(r"[\w-]+", re.sub("#.*", "", declared).lower())))
    manage = next(
        iter(files.find("/manage.py", "/*/manage.py", "!/test*/**", "!/example*/**", "!/demo*/**")), ""
    )
    tested = bool(files.find("test_*.py", "*_test.py", "tests.py" if manage else "conftest.py"))
    configured = "DJANGO_SETTINGS_MODULE" in files.text(
        "pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"
    )
    pytest = tested and (not manage or ("pytest-django" in part.packages and configured))
    if files.has("uv.lock"):
        uv, part.tools = _tool("uv", installed("uv"))
        part.setup = _uv(files, uv, add_pytest=pytest and "pytest" not in part.packages)
    elif files.has("poetry.lock"):
        poetry, part.tools = _tool("poetry", installed("poetry"))
        part.setup = [_VENV, f"{poetry} install{' --no-root' * bool(manage)}"]
    elif packages := [
        *(f"-r {shlex.quote(name)}" for name in requirements),
        *_own(files),
        *["pytest"] * pytest,
    ]:
        part.setup = [_VENV, f".venv/bin/pip install {' '.join(packages)}"]
    else:
        return None
    if pytest:
        part.checks.append(CheckTable(run=f"{_PYTHON} -m pytest -q"))
    if manage:
        _django(part, posixpath.dirname(manage), own_runner=tested and not pytest)
    else:
        _other_server(part)
    part.command_line = bool(files.table("pyproject.toml", "project", "scripts")) or (
        "console_scripts" in files.text("pyproject.toml", "setup.py", "setup.cfg")
    )
    return part


def _requirement_files(files: Files) -> list[str]:
    forms = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "requirements/{}.txt")
    names = ["requirements.txt", *(form.format(name) for name in _FOR_TESTS for form in forms)]
    return [name for name in names if files.has(name)] or files.find("/requirements/base.txt")


def _extras(files: Files) -> list[str]:
    return [n for n in _FOR_TESTS if n in files.table("pyproject.toml", "project", "optional-dependencies")]


def _own(files: Files) -> list[str]:
    """The project as editable, so that the environment loads whichever commit is checked out."""
    if not (files.has("setup.py") or re.search(r"\[(project|tool\.poetry)\]", files.text("pyproject.toml"))):
        return []
    # The first is the leanest that should hold the tests' needs.
    project = f"-e '.[{extras[0]}]'" if (extras := _extras(files)) else "-e ."
    groups = files.table("pyproject.toml", "dependency-groups")
    group: list[object] = next(
        (groups[name] for name in _FOR_TESTS if isinstance(groups.get(name), list)), []
    )
    return [project, *(shlex.quote(name) for name in group if isinstance(name, str) and name.isprintable())]


def _tool(name: str, installed: bool) -> tuple[str, list[str]]:
    """How to call a package manager, and the commands that first install it."""
    if installed:
        return name, []
    return f"~/{name}/bin/{name}", [f"python3 -m venv ~/{name}", f"~/{name}/bin/pip install {name}"]


def _uv(files: Files, uv: str, *, add_pytest: bool) -> list[str]:
    groups = [
        name
        for name in _FOR_TESTS
        if name != "dev" and name in files.table("pyproject.toml", "dependency-groups")
    ]
    options = [*(f"--extra {name}" for name in _extras(files)), *(f"--group {name}" for name in groups)]
    return [
        " ".join([f"{uv} sync --frozen", *options]),
        *([f"{uv} pip install pytest"] if add_pytest else []),
    ]


def _module(path: str) -> str:
    return shlex.quote(path.removesuffix(".py").removesuffix("/__init__").replace("/", "."))


def _django(part: Part, folder: str, *, own_runner: bool) -> None:
    site = part.files.at(part.files.path(folder).rstrip("/"))
    enter, manage = (
        (f"cd {shlex.quote(folder)} && ", f"../{_PYTHON} manage.py")
        if folder
        else ("", f"{_PYTHON} manage.py")
    )
    settings = site.text(*site.find("settings*.py", "**/settings/*.py"))
    if own_runner:
        special = site.find("**/settings/test.py", "**/settings/testing.py", "test_settings.py")
        option = f" --settings {_module(special[0])}" if special else ""
        part.checks.append(CheckTable(run=f"{enter}{manage} test --noinput{option}"))
    if "ManifestStaticFilesStorage" in site.text(*site.find("settings.py", "**/settings/base.py")):
        part.late_build.append(f"{enter}{manage} collectstatic --noinput")
    part.start = f"{enter}{manage} runserver --noreload 127.0.0.1:$PORT"
    part.seed = f"{enter}{manage} migrate --noinput"
    if "django.contrib.auth" in settings:
        script = _ACCOUNTS + _VERIFIED * ("allauth.account" in settings)
        part.seed += f" &&\n{manage} shell -c '\n{script}'\n"
        part.actors = ("admin", "member")


def _other_server(part: Part) -> None:
    if not part.packages & {"flask", "fastapi"}:
        return
    for path in part.files.find(*_ENTRY_FILES)[:20]:
        text, module = part.files.text(path), _module(path.removeprefix("src/"))
        if api := re.search(r"^(\w+)(?:: \w+)? = (?:fastapi\.)?FastAPI\(", text, re.MULTILINE):
            source = " --app-dir src" * path.startswith("src/")
            part.start = f"{_PYTHON} -m uvicorn {module}:{api[1]}{source} --port $PORT"
            part.health = "/openapi.json"
            return
        if re.search(r"= (flask\.)?Flask\(", text):
            part.start = f"{_PYTHON} -m flask --app {shlex.quote(path)} run --port $PORT"
            return
