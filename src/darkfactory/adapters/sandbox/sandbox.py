"""What can be done in an open sandbox."""

import os
import shutil
import socket
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from darkfactory.adapters.evidence import Evidence
from darkfactory.adapters.sandbox.channel import Channel, SandboxLost
from darkfactory.adapters.sandbox.commands import OUTPUT_LIMIT, Command, Excerpt, Outcome, Process
from darkfactory.adapters.sandbox.indexes import Indexes, trusting
from darkfactory.adapters.sandbox.places import Places
from darkfactory.adapters.sandbox.proxy import Proxy
from darkfactory.adapters.sandbox.relay import LOOPBACK, relaying, splice
from darkfactory.adapters.sandbox.settings import SandboxSettings
from darkfactory.adapters.stop import Stop

_SHELL = shutil.which("bash", path=os.defpath) or "/bin/sh"


@dataclass
class Sandbox:
    _places: Places
    _channel: Channel
    _settings: SandboxSettings
    _indexes: Indexes
    _env: Mapping[str, str]
    _evidence: Evidence
    _stop: Stop
    _processes: list[Process] = field(default_factory=list)

    @property
    def workspace(self) -> Path:
        """The tree as commands see it: `WORKSPACE` in bubblewrap, and otherwise its own path."""
        return self._places.workspace

    def run(
        self,
        command: str,
        *,
        timeout: float,
        env: Mapping[str, str] | None = None,
        store: bool = True,
    ) -> Outcome:
        """Run a command in a fresh shell with no input. Nothing that it starts outlives it.

        With `store`, an output that is too long to return is kept whole as evidence.
        """
        started = time.monotonic()
        running = self._launch(command, env, lasting=False)
        excerpt = Excerpt()
        with tempfile.SpooledTemporaryFile(max_size=2**20) as whole:

            def consume(chunk: bytes) -> None:
                excerpt.add(chunk)
                whole.write(chunk)
                if excerpt.size > OUTPUT_LIMIT:
                    running.kill("output")

            try:
                with self._stop.calling(running.kill):
                    exit_code, ending = running.follow(consume, timeout)
            finally:
                running.kill()
            seconds = time.monotonic() - started
            stored = self._evidence.put(whole) if store and excerpt.shortened else None
        return Outcome(
            exit_code=exit_code, ending=ending, output=excerpt.text(), stored=stored, seconds=seconds
        )

    def start(self, command: str, *, env: Mapping[str, str] | None = None) -> Process:
        """Start a service, which lives until it is stopped or the sandbox closes."""
        process = Process(self._launch(command, env, lasting=True))
        self._processes.append(process)
        return process

    def free_port(self) -> int:
        with self._channel.new_socket() as probe:
            probe.bind((LOOPBACK, 0))
            return int(probe.getsockname()[1])

    @contextmanager
    def bridge(self, port: int) -> Iterator[int]:
        """Give a port on this machine's loopback that leads to `port` inside."""

        def forward(client: socket.socket) -> None:
            with suppress(SandboxLost), self._channel.new_socket() as inner:
                inner.connect((LOOPBACK, port))
                splice(client, inner)

        with relaying(socket.socket(), forward) as outer_port:
            yield outer_port

    @contextmanager
    def registries(self, allowed: Collection[str] | None) -> Iterator[Proxy]:
        """Open the only way out, to the `allowed` hosts and the operator's; None allows any safe host."""
        settings, private = self._settings, None
        # The repository knows its own index better than this machine does.
        env = {name: value for name, value in self._indexes.env.items() if name not in self._env}
        if registries := settings.private_registries():
            from darkfactory.adapters.sandbox.private import PrivateRegistries  # slow to import

            private = PrivateRegistries(registries, self._indexes.authorities)
            env |= trusting(self._places.give("authorities.pem", private.bundle))
        hosts = None if allowed is None else {*allowed, *settings.registry_hosts}
        proxy = Proxy(hosts, private=private, guarded=settings.shares_loopback)
        with proxy.serving(self._channel.new_socket()):
            proxy.env |= env
            yield proxy

    def close(self) -> None:
        for process in self._processes:
            process.stop()

    def _launch(self, command: str, env: Mapping[str, str] | None, *, lasting: bool) -> Command:
        self._stop.check()
        request = {
            "argv": [_SHELL, "-c", "--", command],
            "folder": str(self.workspace),
            "env": {**self._env, **(env or {})},
            "lasting": lasting,
        }
        return Command(self._channel, request)
