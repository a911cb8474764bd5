"""How services are started, and the ports on which they and the application's processes listen."""

import re
from collections.abc import Iterable, Mapping

from darkfactory.core.config import Config, Service, port_variable

# Debian, Red Hat and Homebrew keep PostgreSQL's server off the PATH.
_FIND_POSTGRESQL = (
    "initdb=$(command -v initdb || ls -r /usr/lib/postgresql/*/bin/initdb /usr/pgsql-*/bin/initdb"
    " /opt/homebrew/opt/postgresql*/bin/initdb /usr/local/opt/postgresql*/bin/initdb"
    " 2>/dev/null | head -n 1);"
    ' test -n "$initdb" && PATH="$(dirname "$(readlink -f "$initdb")"):$PATH"'
)
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})")


def commands_of(name: str, service: Service) -> tuple[str, str]:
    """The command that starts it on empty data, and the one that succeeds once it is up."""
    empty = f'data="$TMPDIR/service-{name}"; rm -rf "$data"; mkdir "$data"'
    if service.kind == "postgresql":
        port = f'"${{{port_variable(name)}:-5432}}"'
        create = f"""echo 'CREATE DATABASE "{service.database}"' | postgres --single -F -D "$data" postgres"""
        steps = [
            f'initdb -D "$data" -U {service.user} --auth=trust --no-sync -E UTF8 >/dev/null',
            *([f"{create} >/dev/null"] if service.database != "postgres" else []),
            f'exec postgres -F -D "$data" -h 127.0.0.1 -p {port} -k ""',
        ]
        ready = f"pg_isready -h 127.0.0.1 -p {port} -U {service.user}"
        return f"{_FIND_POSTGRESQL}; {empty}; {' && '.join(steps)}", f"{_FIND_POSTGRESQL}; {ready}"
    if service.kind == "redis":
        port = f'"${{{port_variable(name)}:-6379}}"'
        start = f'{empty}; exec redis-server --bind 127.0.0.1 --port {port} --dir "$data" --save ""'
        return start, f"redis-cli -h 127.0.0.1 -p {port} ping | grep PONG"
    assert service.start and service.ready
    return service.start, service.ready


def ports_wanted(config: Config) -> list[str]:
    """The variables that stand for a free port: those that the configuration uses and does not set."""
    names = [*config.services, *(config.uat.processes if config.uat else ())]
    used = {plain or braced for plain, braced in _VARIABLE.findall(config.toml)}
    return sorted(used.intersection(map(port_variable, names)).difference(config.env))


def environment(config: Config, free_ports: Iterable[int]) -> dict[str, str]:
    """[env] and the ports. Nothing else in a value is expanded: a secret key may well hold a dollar sign."""
    ports = {name: value for name, value in config.env.items() if name.endswith("_PORT") and value.isdigit()}
    ports |= dict(zip(ports_wanted(config), map(str, free_ports), strict=False))
    return ports | {name: _expanded(value, ports) for name, value in config.env.items()}


def _expanded(value: str, ports: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda found: ports.get(found[1] or found[2], found[0]), value)
