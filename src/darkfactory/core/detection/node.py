"""Node projects: npm, Yarn or pnpm, their scripts, and Vite, Next.js or a server of their own."""

import re
from collections.abc import Callable

from darkfactory.core.config import CheckTable
from darkfactory.core.detection.findings import Files, Part

MANIFESTS = ("package.json",)

_CHECKS = ("lint", "typecheck", "type-check", "check-types", "test")
_SERVERS = {"express", "fastify", "koa", "hono", "@nestjs/core", "@hapi/hapi"}
_LOCKS = ("package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml")
_JUNIT = "--reporter=default --reporter=junit --outputFile.junit=junit.xml"


def detect(files: Files, installed: Callable[[str], bool]) -> Part | None:
    if not files.has("package.json"):
        return None
    root = files.at("")
    member = bool(files.folder) and _has_workspaces(root) and not files.has(*_LOCKS)
    install, runner = _manager(root if member else files, installed)
    scripts = {
        name: text for name, text in files.table("package.json", "scripts").items() if isinstance(text, str)
    }
    packages = {
        name for kind in ("dependencies", "devDependencies") for name in files.table("package.json", kind)
    }
    needed = packages or _has_workspaces(files) or files.has(*_LOCKS)
    part = Part(files, setup=[install] if needed and not member else [], packages=packages)

    def script(name: str, options: str = "") -> str:
        command = "npm test" if (runner, name) == ("npm", "test") else f"{runner} run {name}"
        return f"{command}{' --' * (runner == 'npm')} {options}" if options else command

    if _has_workspaces(files):
        # Its members are checked one by one. Only the root knows in which order they are built.
        part.build = [script("build")] if "build" in scripts else []
        return part
    for name in _CHECKS:
        if name == "test" and re.fullmatch(r"vitest[^&|;]*", scripts.get(name, "")):
            part.checks.append(CheckTable(run=script(name, _JUNIT), report="junit.xml"))
        elif name in scripts and not scripts[name].startswith("echo "):
            part.checks.append(CheckTable(run=script(name)))
    vite = files.text(*files.find("/vite.config.*"))
    # A base that names where the site is published would send the browser there.
    base = (
        " --base=/"
        if re.search(r"\bbase\s*:", vite) and scripts.get("build", "").endswith("vite build")
        else ""
    )
    if "build" in scripts and not (member and "build" in root.table("package.json", "scripts")):
        part.build.append(script("build", base.strip()))
    program = "npx" if runner == "npm" else runner
    if "vite" in packages and files.has("index.html"):
        serve = "vite preview" if "build" in scripts else "vite"
        part.start = f"{program} {serve}{base} --host 127.0.0.1 --port $PORT --strictPort --no-open"
        part.front_end = True
        part.api_port = proxy[1] if (proxy := re.search(r"//(?:localhost|127\.0\.0\.1):(\d+)", vite)) else ""
    elif "next" in packages and "build" in scripts:
        part.start, part.front_end = f"{program} next start --hostname 127.0.0.1 --port $PORT", True
    elif packages & _SERVERS and "start" in scripts:
        part.start = script("start")
    part.command_line = "bin" in files.table("package.json")
    return part


def _has_workspaces(files: Files) -> bool:
    return "workspaces" in files.table("package.json") or "packages:" in files.text("pnpm-workspace.yaml")


def _manager(files: Files, installed: Callable[[str], bool]) -> tuple[str, str]:
    """The command that installs, and the program that runs scripts."""
    if files.has("package-lock.json", "npm-shrinkwrap.json"):
        return "npm ci", "npm"
    if files.has("pnpm-lock.yaml"):
        pnpm = "pnpm" if installed("pnpm") else "corepack pnpm"
        return f"{pnpm} install --frozen-lockfile", pnpm
    if "__metadata:" in files.text("yarn.lock"):
        yarn = "corepack yarn" if installed("corepack") else "yarn"
        return f"{yarn} install --immutable", yarn
    if files.has("yarn.lock") and installed("yarn"):
        return "yarn install --frozen-lockfile", "yarn"
    if files.has("yarn.lock"):
        return "npx --yes yarn@1 install --frozen-lockfile", "npm"
    return "npm install --no-package-lock", "npm"
