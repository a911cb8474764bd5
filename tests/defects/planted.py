"""Defects that the demo application's unit tests do not notice."""

import tomllib
from typing import NamedTuple

from darkfactory.demo.stage import APPLICATION


class Defect(NamedTuple):
    path: str
    old: str
    new: str
    script: str
    failure: str
    """Part of what the replay says, so that no other failure counts as a catch."""


_GUARD = 'if self.user() != "librarian":\n                return 403, desk.problem("Only the librarian '

DEFECTS = {
    "wrong role allowed": Defect(
        "app.py",
        f"{_GUARD}manages",
        _GUARD.replace('!= "librarian"', "is None") + "manages",
        "roles",
        "Step 18 (expect_status status=403) failed for reader: the status is 200",
    ),
    "hidden button, open endpoint": Defect(
        "app.py",
        f"{_GUARD}removes",
        _GUARD.replace('!= "librarian"', "is None") + "removes",
        "roles",
        "Step 20 (expect_status status=403) failed for reader: the status is 200",
    ),
    "one session for everyone": Defect(
        "app.py",
        "return cookie and cookie.value",
        "return next(iter(self.server.accounts.sessions), None)",
        "roles",
        "failed for stranger: 0 visible elements",
    ),
    "any password accepted": Defect(
        "app.py",
        'if not accounts.verify(form.get("name", ""), form.get("password", "")):',
        'if accounts.verify(form.get("name", ""), form.get("password", "")) is None:',
        "session",
        'Step 5 (expect_text text="Wrong name or password."',
    ),
    "signing out does nothing": Defect(
        "app.py",
        "accounts.sign_out(self.session())",
        "accounts.sign_out(self.user())",
        "session",
        "(expect_status status=403) failed for librarian: the status is 200",
    ),
    "broken link": Defect(
        "pages.py", 'href="/account"', 'href="/accounts"', "session", "There is no such page"
    ),
    "double submit": Defect(
        "pages.py", ".disabled = true", ".disable = true", "adding", "2 visible elements"
    ),
    "lost error message": Defect(
        "app.py",
        '400, desk.problem("Give the book a title.")',
        '303, "", headers',
        "adding",
        'expect_text text="Give the book a title."',
    ),
    "broken keyboard path": Defect(
        "pages.py", '<button name="id"', '<button tabindex="-1" name="id"', "keyboard", "Tab never reaches it"
    ),
    "wrong book finished": Defect(
        "pages.py", 'value="{book["id"]}"', 'value="1"', "unread", "Volume 1 (finished)"
    ),
    "filter ignored": Defect(
        "app.py", "pages.index(books, show)", "pages.index(books)", "unread", "the text is there"
    ),
    "script injection": Defect(
        "desk.py", 'title=escape(book["title"])', 'title=book["title"]', "removing", 'a dialog said "1"'
    ),
    "cancel removes anyway": Defect(
        "desk.py", "return confirm(", "confirm(", "removing", "count=1) failed for librarian: 0 visible"
    ),
    "unquoted CSV": Defect(
        "desk.py",
        "csv.writer(text)",
        'csv.writer(text, quoting=csv.QUOTE_NONE, escapechar=" ")',
        "download",
        "the text is not there",
    ),
}


def build(defect=None):
    """The application's files, with all that the demo's coder changes."""
    files = {path.name: path.read_text() for path in APPLICATION.iterdir() if path.is_file()}
    changes = tomllib.loads(APPLICATION.with_name("changes.toml").read_text())
    edits = [
        (e["path"], e["old"], e["new"]) for task in changes.values() for each in task for e in each["edits"]
    ]
    for path, old, new in [*edits, *([defect[:3]] if defect else [])]:
        assert files[path].count(old) == 1, (path, old)
        files[path] = files[path].replace(old, new.replace("$view", "all"))
    return files
