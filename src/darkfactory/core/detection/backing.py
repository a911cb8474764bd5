"""The services that a project's drivers call for, and the variables through which it finds them."""

import re
from collections.abc import Collection

from darkfactory.core.config import Service
from darkfactory.core.detection.findings import Files

_POSTGRESQL = {"psycopg", "psycopg2", "psycopg2-binary", "asyncpg", "pg", "postgres"}
_REDIS = {"redis", "django-redis", "django-redis-cache", "django-rq", "ioredis", "bullmq"}
_EXAMPLES = (".env.*example", ".env.sample", ".env.template*", ".env.dist", "env.example")
_SETTINGS = (
    "settings*.py",
    "**/settings/*.py",
    "config.py",
    "config.[jt]s",
    "db.*",
    "database.*",
    "*.prisma",
)
_MOST_FILES = 40

_DB = "(DB|DATABASE|POSTGRES(QL)?|SQL)"
_POSTGRESQL_VALUES = {
    rf"\w*{_DB}_UR[LI]": "postgresql://app:app@127.0.0.1:$POSTGRES_PORT/app",
    f"{_DB}_(HOST|SERVER)": "127.0.0.1",
    f"{_DB}_PORT": "$POSTGRES_PORT",
    f"{_DB}_(USER|USERNAME|PASSWORD|NAME|DB|DATABASE)": "app",
}
_REDIS_VALUES = {
    r"\w*REDIS\w*_(URL|LOCATION)|CELERY_BROKER_URL": "redis://127.0.0.1:$REDIS_PORT/0",
    "REDIS_HOST": "127.0.0.1",
    "REDIS_PORT": "$REDIS_PORT",
}
_OTHER_VALUES = {
    "(DJANGO_|FLASK_)?SECRET_KEY": "only-for-tests",
    "(DJANGO_)?ALLOWED_HOSTS": "127.0.0.1,localhost",
}
# A name in quotes, after `env.`, or at the start of an example's line.
_IN_CODE, _IN_EXAMPLE = r"""(?:env\w*\b[\w.]*[(\[]|config\()\s*["'](\w+)["']|env\.([A-Z_]+)""", r"(?m)^(\w+)="


def backing(files: Files, packages: Collection[str]) -> tuple[dict[str, Service], dict[str, str]]:
    """Only names are taken from the repository: its values may be secrets, or lead to real servers."""
    code, examples = (files.text(*files.find(*patterns)[:_MOST_FILES]) for patterns in (_SETTINGS, _EXAMPLES))
    names = {quoted or dotted for quoted, dotted in re.findall(_IN_CODE, code)}
    names |= {*re.findall(_IN_EXAMPLE, examples), *["DATABASE_URL"] * ("dj_database_url" in code)}
    services, env = {}, _values(names, _OTHER_VALUES)
    if not _POSTGRESQL.isdisjoint(packages):
        services["postgres"] = Service(kind="postgresql", user="app", database="app")
        env |= _values(names, _POSTGRESQL_VALUES) or _values({"DATABASE_URL"}, _POSTGRESQL_VALUES)
        if env.pop("POSTGRES_PORT", None):
            env["PGPORT"] = "$POSTGRES_PORT"  # using the variable is what gives it a value
    if not _REDIS.isdisjoint(packages):
        services["redis"] = Service(kind="redis")
        env |= _values(names, _REDIS_VALUES)
        if env.pop("REDIS_PORT", None):
            env |= _values({"REDIS_URL"}, _REDIS_VALUES)
    return services, env


def _values(names: Collection[str], values: dict[str, str]) -> dict[str, str]:
    return {
        name: value
        for pattern, value in values.items()
        for name in sorted(names)
        if re.fullmatch(pattern, name, re.ASCII) and not name[0].isdigit()
    }
