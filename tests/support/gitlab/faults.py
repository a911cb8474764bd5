"""Everything that can be made to go wrong."""

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.support.gitlab.clock import Lag


@dataclass
class Interception:
    kind: str
    status: int | None = None
    retry_after: object = None
    seconds: float | None = None
    times: int | None = 1  # None is for ever.
    method: str | None = None
    path: str = ""  # Searched for in the decoded path, as a regular expression.
    git: bool = False  # Git's requests in place of the API's.
    after: bool = False  # The request takes effect first.


@dataclass(slots=True)
class Faults:
    # Each lag is a number of API requests, or a Lag.
    branch_lag: Lag | int = 0  # A new branch "does not exist" for a merge request.
    head_lag: Lag | int = 0  # Merge requests follow a push late.
    pipeline_lag: Lag | int = 0  # CI starts late.
    head_pipeline_lag: Lag | int = 0
    prepare_lag: Lag | int = 0
    check_lag: Lag | int = 0
    rebase_lag: Lag | int = 0
    deletion_lag: Lag | int = 0

    early_merges: int = 0  # This many merges get 405 although nothing blocks them.
    status_conflicts: int = 0
    refuse_positions: bool = False  # Even for a position that is right.
    work_item_urls: bool = False
    old_merge_order: bool = False
    old_lint_wording: bool = False

    # Each runs once, with the merge request: before the checks of an API merge, or after them.
    before_merge: Callable | None = None
    during_merge: Callable | None = None

    drop_replies: bool = False
    dropped: list = field(default_factory=list)

    no_totals: bool = False
    page_size: int | None = None  # Pages hold no more than this, whatever was asked.
    foreign_links: bool = False
    requests_per_minute: int | None = 2000
    notes_per_minute: int | None = None

    interceptions: list = field(default_factory=list)
    _writes: set = field(default_factory=set)
    _lock: object = field(default_factory=threading.Lock)

    def fail(self, status, **which):
        """Answer with an error, such as 502, or 429 with or without `retry_after`."""
        self.interceptions.append(Interception("fail", status, **which))

    def hang(self, seconds=None, **which):
        """Say nothing for so long, or until the server stops, and then close the connection."""
        self.interceptions.append(Interception("hang", seconds=seconds, **which))

    def redirect(self, status=302, **which):
        """Send the client to `gitlab.elsewhere`."""
        self.interceptions.append(Interception("redirect", status, **which))

    def before_next_merge(self, function):
        """`function` takes no arguments."""
        self.before_merge = lambda _request: function()

    def use(self, counter):
        left = getattr(self, counter)
        setattr(self, counter, max(0, left - 1))
        return left > 0

    def take(self, hook):
        with self._lock:
            function = getattr(self, hook)
            setattr(self, hook, None)
        return function

    def intercept(self, record):
        with self._lock:
            for it in self.interceptions:
                aimed = it.git == record.git and it.method in (None, record.method)
                if aimed and it.times != 0 and re.search(it.path, record.path):
                    it.times = it.times and it.times - 1
                    return it
        return None

    def drops(self, record, write):
        """Whether to lose the reply to a write that took effect: once for each distinct write."""
        with self._lock:
            if not self.drop_replies or write in self._writes:
                return False
            self._writes.add(write)
            self.dropped.append(record)
            return True
