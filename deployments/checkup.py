"""`doctor`: the checks in order, with the settings that a run would get."""

from collections.abc import Iterator
from contextlib import chdir
from dataclasses import replace
from functools import partial
from pathlib import Path

from darkfactory.actions.doctor import machine
from darkfactory.actions.doctor.findings import Finding, Seen, examine
from darkfactory.actions.doctor.repository import WorkingCopy
from darkfactory.actions.doctor.roles import roles
from darkfactory.actions.home import Home
from darkfactory.actions.settings import Operator, operator_from_environment
from darkfactory.actions.team import check_storage
from darkfactory.adapters.environments.settings import AwsSettings
from darkfactory.adapters.forge.location import is_address, locate
from darkfactory.adapters.gitlab.client import HOW_TO_CONNECT
from darkfactory.adapters.masking import Masker, ledger_passwords
from darkfactory.core.errors import InputError
from darkfactory.core.policy import ROLES
from darkfactory.deployments.station import Station
from darkfactory.ledger.database import SCHEMA
from darkfactory.ledger.survey import survey


def checkup(repo: str | None, base: str | None, *, online: bool) -> Iterator[Finding]:
    visit = _Visit(repo, base)
    for finding in visit.findings(online=online):
        masker = Masker([*(visit.operator.secrets() if visit.operator else ()), *ledger_passwords()])
        yield replace(finding, message=masker.mask(finding.message))


class _Visit:
    """Each check leaves behind what later ones need. Those are skipped if it could not."""

    def __init__(self, repo: str | None, base: str | None) -> None:
        self._repo, self._base = repo, base
        self._address = repo if repo and is_address(repo) else None
        self._home: Home | None = None
        self._copy: WorkingCopy | None = None
        self._ledger_is_current = False
        self._elsewhere = ""
        """If runs have working settings that this command cannot see: where, and how to see them."""
        self.operator: Operator | None = None

    def findings(self, *, online: bool) -> Iterator[Finding]:
        yield from examine("versions", machine.versions)
        yield from examine("data folder", self._data_folder)
        if home := self._home:
            yield from examine("database", partial(self._database, home))
        yield from examine("settings", self._settings)
        if not self._address:
            yield from examine("repository", self._repository)
        if operator := self.operator:
            yield from examine("credentials", partial(self._credentials, operator))
            yield from examine("roles", partial(roles, operator.policy))
            yield from examine("sandbox", partial(machine.sandbox, operator.sandbox))
        yield from examine(
            "browser", partial(machine.browser, needed=bool(self._copy and self._copy.has_pages()))
        )
        if operator and online:
            yield from self._online(operator)

    def _data_folder(self) -> Seen:
        self._home = Home(untouched=True)
        yield from machine.data_folder(self._home)

    def _database(self, home: Home) -> Seen:
        found = survey(home.ledger_location)
        self._ledger_is_current = found.format == SCHEMA
        yield from machine.database(found)

    def _settings(self) -> Seen:
        operator, station = operator_from_environment(), self._home and Station(self._home)
        # Asking about a team opens the ledger, which would migrate one that is not current.
        if station and self._ledger_is_current and station.team:
            yield from self._team_settings(station)
        elif station and station.running():
            beacon = station.await_ready()
            with chdir(station.folder):
                station.enter(beacon.url)
                yield from self._blocks(f"at {beacon.url}")
            if beacon.problem:
                yield "failed", f"`up` can start no run. {beacon.problem} Then restart it, or save a block."
            else:
                self._elsewhere = "`up` has some in its own environment. Run this from the same one."
        else:
            self.operator = operator
            last = station and station.last_beacon()
            if last and last.ready and last.uses_blocks and not last.problem:
                self._elsewhere = "A block may hold them. Start `darkfactory up`, and run this again."
                yield "warning", "Saved blocks were not checked. Start `darkfactory up`, and run this again."
            else:
                yield "ok", "From this shell's environment"

    def _team_settings(self, station: Station) -> Seen:
        from darkfactory.deployments.team import check_server

        check_storage(station.home)
        check_server()
        yield from self._blocks("on the team's Prefect server")
        if idle := station.idle():
            yield "warning", idle
        else:
            self._elsewhere = "The workers have their own. Run this on one of them."

    def _blocks(self, where: str) -> Seen:
        from prefect.client.orchestration import get_client

        from darkfactory.blocks.inventory import NOTIFIER_NAME, notifiers, settings_blocks
        from darkfactory.blocks.settings import BLOCK_NAME, load_operator

        self.operator = load_operator()
        with get_client(sync_client=True) as client:
            used, misnamed = settings_blocks(client)
            told = [*notifiers(client), *self.operator.policy.notify]
        if used:
            yield "ok", f"From the blocks {', '.join(used)} {where}, and otherwise this shell"
        else:
            yield "ok", f"From this shell's environment. No block of settings is in use {where}"
        for slug in misnamed:
            yield "warning", f'The block {slug} is not used. Save its values under the name "{BLOCK_NAME}".'
        silent = f'Nobody is notified. For that, add a notification block named "{NOTIFIER_NAME}"'
        yield "ok", f"Notifications go through {', '.join(told)}" if told else silent

    def _repository(self) -> Seen:
        try:
            self._copy = WorkingCopy(Path(locate(self._repo or ".")))
        except InputError:
            if self._repo:
                raise
            yield "ok", "None here. Name one with --repo to check its darkfactory.toml"
        else:
            yield from self._copy.look(self._base)

    def _credentials(self, operator: Operator) -> Seen:
        if (problem := operator.model.problem()) and self._elsewhere:
            yield "warning", f"No model credentials were found to check. {self._elsewhere}"
        elif problem:
            yield "failed", f"{problem} `darkfactory init` can save it as a block."
        else:
            yield "ok", f"Models from {operator.model.provider}"
        gitlab = operator.gitlab
        if gitlab.url and gitlab.token:
            yield "ok", f"GitLab at {gitlab.url}"
            if self._address and not gitlab.path_of(self._address):
                yield "warning", f"--repo is not on {gitlab.url}, so it was not checked. Name a clone of it."
        elif gitlab.url or gitlab.token or operator.policy.gitlab.watch or self._address:
            yield "warning", f"GitLab needs both an address and a token. {HOW_TO_CONNECT}"

    def _online(self, operator: Operator) -> Iterator[Finding]:
        from darkfactory.actions.doctor import online

        if not operator.model.problem():
            for name in dict.fromkeys(operator.policy.role(role).model for role in ROLES):
                yield from examine("model", partial(online.model, operator.model, name))
        if operator.gitlab.url and operator.gitlab.token:
            for field in online.SCOPES:
                if getattr(operator.gitlab, field):
                    yield from examine(field, partial(online.token, operator.gitlab, field))
            for path in self._gitlab_paths(operator):
                yield from examine("base branch", partial(online.projects, operator.gitlab, path, self._base))
        for settings in operator.environments.values():
            if isinstance(settings, AwsSettings):
                yield from examine("aws", partial(online.aws_role, settings))
        if home := self._home:
            for objects in filter(None, (home.storage, home.receipts)):
                yield from examine("storage", partial(online.store, objects))

    def _gitlab_paths(self, operator: Operator) -> list[str]:
        address = self._address or (self._copy.origin() if self._copy else "")
        paths = [operator.gitlab.path_of(address) or "", *operator.policy.gitlab.watch]
        return list(dict.fromkeys(path.strip("/") for path in paths if path))
