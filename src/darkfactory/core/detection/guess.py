"""Finding a repository's projects, and making one configuration of them."""

import posixpath
import re
from collections.abc import Callable

from darkfactory.core.config import CheckTable, Config, Process, Uat
from darkfactory.core.detection import node, python
from darkfactory.core.detection.backing import backing
from darkfactory.core.detection.findings import Files, Guess, Part

_DEEPEST = 2
_ASIDE = re.compile(
    r"(^|/)(\..*|docs?|examples?|samples?|tests?|fixtures|templates|vendor|third_party|node_modules)(/|$)"
)
_PLAIN_FOLDER = re.compile(r"[\w ./@+-]*")
_MANUAL = re.compile(r"(GUIDE|MANUAL|USAGE|INSTALL|INSTALLATION|UPGRADING|FAQ|HISTORY|NEWS)\.(md|rst)")
_OTHERS = {
    "go.mod": ("go mod download", "go test ./..."),
    "Cargo.toml": ("cargo fetch", "cargo test --offline"),
}


def guess_config(files: Files, installed: Callable[[str], bool]) -> Guess:
    """`installed` says whether the sandbox has a program."""
    files = Files({path for path in files.every if path.isprintable()}, files.read)
    parts = _parts(files, installed)
    services, env = backing(files, {name for part in parts for name in part.packages})
    uat, ports = _application(parts)
    config = Config(
        setup=(
            *dict.fromkeys(command for part in parts for command in part.tools),
            *(part.files.here(command) for part in parts for command in part.setup),
        ),
        build=(
            *(part.files.here(command) for part in parts for command in part.build),
            *(part.files.here(command) for part in parts for command in part.late_build),
        ),
        checks=tuple(_placed(check, part.files.folder) for part in parts for check in part.checks),
        docs=(*Config().docs, *(f"/{path}" for path in sorted(files.every) if _MANUAL.fullmatch(path))),
        env=env | ports,
        services=services,
        uat=uat,
    )
    return Guess(config, tuple(_advice(config, parts)))


def _parts(files: Files, installed: Callable[[str], bool]) -> list[Part]:
    def folders(manifests: tuple[str, ...]) -> list[Files]:
        found = {posixpath.dirname(path) for path in files.find(*manifests)}
        near = [name for name in found if name.count("/") < _DEEPEST and _PLAIN_FOLDER.fullmatch(name)]
        return [files.at(name) for name in sorted(near) if not _ASIDE.search(name)]

    pythons = [part for each in folders(python.MANIFESTS) if (part := python.detect(each, installed))]
    # One environment at the root serves whatever lies below it.
    pythons = [part for part in pythons if not part.files.folder] or pythons
    nodes = [part for each in folders(node.MANIFESTS) if (part := node.detect(each, installed))]
    if not (pythons or nodes) and (loose := python.detect(files, installed)):
        pythons = [loose]
    others = [
        Part(files, setup=[setup], checks=[CheckTable(run=check)])
        for manifest, (setup, check) in _OTHERS.items()
        if files.has(manifest)
    ]
    return [*pythons, *nodes, *others]


def _placed(check: CheckTable, folder: str) -> str | CheckTable:
    if folder:
        return check.model_copy(update={"folder": folder, "paths": (f"/{folder}/",)})
    return check if check.report else check.run


def _application(parts: list[Part]) -> tuple[Uat | None, dict[str, str]]:
    front = next((part for part in parts if part.start and part.front_end), None)
    back = next((part for part in parts if part.start and not part.front_end), None)
    if front and back and not front.files.folder and not back.files.folder and not front.api_port:
        front = None  # the server's own assets
    if (main := front or back) is None:
        return (Uat() if any(part.command_line for part in parts) else None), {}
    processes, ports = {}, {}
    if front and back:
        processes["api"] = Process(start=back.files.here(back.start), health=back.health)
        ports["API_PORT"] = front.api_port or "8000"
    uat = Uat(
        seed=back.files.here(back.seed) if back and back.seed else "",
        start=main.files.here(main.start),
        health=main.health,
        actors=back.actors if back else (),
        processes=processes,
    )
    return uat, ports


def _advice(config: Config, parts: list[Part]) -> list[str]:
    advice = []
    if not parts:
        advice.append("No Python, Node, Go or Rust project was found. Fill in `setup` yourself.")
    if not config.checks:
        advice.append("No tests or linters were found. Add them to `checks`.")
    if config.uat is None:
        advice.append("No application was found. Without [uat], no acceptance test runs.")
    elif config.uat.processes:
        advice.append(
            "See that the API's `health` is a path that it serves, and API_PORT the front end's target."
        )
    return advice
