"""The instance: its listeners, its accounts, its groups and its projects."""

import itertools
import secrets
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

from tests.support.gitlab import git_http, tls, transport
from tests.support.gitlab.clock import Clock, stamp
from tests.support.gitlab.faults import Faults
from tests.support.gitlab.people import Group, Token, User
from tests.support.gitlab.project import Project
from tests.support.gitlab.settings import Settings

YEAR = 365 * 24 * 3600


class GitLab:
    version = "19.7.0-ee"

    def __init__(self, folder, root="", tls=False):
        Path(folder).mkdir(parents=True, exist_ok=True)
        self.folder = Path(tempfile.mkdtemp(prefix="gitlab-", dir=folder))
        self.root, self._tls = root.rstrip("/"), tls
        self.clock, self.faults = Clock(), Faults()
        self.users, self.tokens, self.groups, self.projects = {}, {}, {}, {}
        self.requests, self.git_requests, self.mentions, self.quick_actions = [], [], [], []
        self.crashes, self.stopping = [], threading.Event()
        # No id equals an iid, so confusing the two fails.
        self.next_id = itertools.count(1001).__next__
        self.ca = self._context = self._elsewhere = None
        self._stack = ExitStack()

    def __enter__(self):
        if self._tls:
            self.ca, self._context = tls.certify(self.folder)
        git_http.install_hook(self.folder)
        self.origin = self._stack.enter_context(transport.listening(self, self._context)).url
        self.url = self.origin + self.root
        self._founder = User(1, "root", "Administrator", "root@example.com", False, f"{self.url}/root", 0)
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self._stack.close()
        if self.crashes:
            raise ExceptionGroup("The GitLab test server crashed", self.crashes)

    @property
    def elsewhere(self):
        """Another origin for the same API, with its own `.url` and `.requests`."""
        with self.clock.turn():
            if self._elsewhere is None:
                listener = transport.listening(self, self._context, foreign=True)
                self._elsewhere = self._stack.enter_context(listener)
        return self._elsewhere

    def advance(self, seconds):
        """Move the server's clock: lags, caches and rate limits all follow it."""
        with self.clock.turn():
            self.clock.skew += seconds

    def settle(self):
        """Finish whatever lags."""
        self.clock.settle()

    def user(self, username, *, bot=False):
        if username not in self.users:
            name, email = username.title(), f"{username}@example.com"
            user = User(
                self.next_id(), username, name, email, bot, f"{self.url}/{username}", self.clock.now()
            )
            user.token = self.token(user, ["api", "write_repository"])
            self.users[username] = user
        return self.users[username]

    def token(self, user, scopes):
        secret, now = f"glpat-dummy{secrets.token_hex(8)}", self.clock.now()
        self.tokens[secret] = Token(self.next_id(), user, tuple(scopes), now, stamp(now + YEAR)[:10])
        return secret

    def revoke(self, secret):
        self.tokens[secret].revoked = True

    def authenticate(self, secret):
        token = self.tokens.get(secret)
        valid = token and not token.revoked and token.expires_at > stamp(self.clock.now())[:10]
        return token if valid else None

    def group(self, path):
        """Finds it, or makes it and its ancestors."""
        if path not in self.groups:
            above = path.rpartition("/")[0]
            self.groups[path] = Group(self, path, self.group(above) if above else None)
        return self.groups[path]

    def project(self, path, files=None, default_branch="main", **settings):
        """Without files it has no commits."""
        assert path not in self.projects, f"{path} exists"
        project = Project(
            self, path, self.group(path.rpartition("/")[0]), default_branch, Settings(**settings)
        )
        if files:
            repository = project.repository
            first = repository.write_commit(repository.tree_with(None, files), [], "First\n", self._founder)
            repository.set_ref(f"refs/heads/{default_branch}", first)
        with self.clock.turn():
            self.projects[path] = project
        return project
