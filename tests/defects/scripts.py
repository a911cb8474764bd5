"""Fixed acceptance scripts for the demo application, as it is once the demo has run."""

from darkfactory.core.results import Scenario
from darkfactory.core.script import Script


def goto(path, **more):
    return {"do": "goto", "path": path, **more}


def button(name, do="click", **more):
    return {"do": do, "role": "button", "name": name, **more}


def follow(name):
    return {"do": "click", "role": "link", "name": name}


def fill(label, value):
    return {"do": "fill", "label": label, "value": value}


def see(text, **more):
    return {"do": "expect_text", "text": text, **more}


def status(code):
    return {"do": "expect_status", "status": code}


def listed(count):
    return {"do": "expect_count", "role": "listitem", "count": count}


def add(title):
    return [fill("Title", title), button("Add")]


def sign_in(name, password=None):
    word = password or f"{{{{password.{name}}}}}"
    return [goto("/account", actor=name), fill("Name", name), fill("Password", word), button("Sign in")]


ENTER = {"do": "press", "value": "Enter"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
MARKUP = "<img src=x onerror=alert(1)>"

_STEPS = {
    "roles": (
        "only the librarian may manage the list",
        [
            *sign_in("reader"),
            *add("Emma"),
            goto("/account", actor="stranger"),
            button("Sign in", "expect_visible"),
            *sign_in("librarian"),
            goto("/manage"),
            {"do": "expect_visible", "role": "button", "name": "Remove", "within": "Emma"},
            {"do": "request", "path": "/manage"},
            {"do": "expect_text", "pattern": r'name="id" value="(?P<book>\d+)"'},
            goto("/manage", actor="reader"),
            status(403),
            {"do": "request", "method": "POST", "path": "/remove", "headers": FORM, "body": "id={{book}}"},
            status(403),
        ],
    ),
    "session": (
        "a wrong password is refused, and signing out ends the session",
        [
            *sign_in("librarian", "a guess"),
            see("Wrong name or password.", role="alert"),
            *sign_in("librarian"),
            follow("Account"),
            see("Signed in as librarian"),
            button("Sign out"),
            goto("/manage"),
            status(403),
        ],
    ),
    "adding": (
        "a double click adds one book, and a blank title is explained",
        [
            goto("/"),
            fill("Title", "Emma {{unique}}"),
            button("Add", "double_click"),
            {"do": "reload"},
            listed(1),
            *add("   "),
            see("Give the book a title.", role="alert"),
        ],
    ),
    "keyboard": (
        "a book is added and finished without a mouse",
        [
            goto("/"),
            {"do": "tab_to", "label": "Title"},
            {"do": "type", "value": "Emma"},
            ENTER,
            button("Finish Emma", "tab_to"),
            ENTER,
            see("Emma (finished)"),
        ],
    ),
    "unread": (
        "Unread lists the other books, in order",
        [
            goto("/"),
            {"do": "repeat", "times": 3, "count": 2},
            *add("Volume {{n}}"),
            button("Finish Volume 2"),
            see("Volume 2 (finished)"),
            follow("Unread"),
            {"do": "expect_order", "texts": ["Volume 1", "Volume 3"]},
            {"do": "expect_no_text", "text": "Volume 2"},
        ],
    ),
    "removing": (
        "a title stays text, and a book goes only when the librarian confirms",
        [
            *sign_in("librarian"),
            *add(MARKUP),
            goto("/manage"),
            {"do": "expect_no_dialog"},
            see(MARKUP),
            button("Remove", dialog="dismiss"),
            {"do": "expect_dialog", "text": "Remove this book?"},
            goto("/manage"),
            listed(1),
            button("Remove"),
            listed(0),
        ],
    ),
    "download": (
        "the download is valid CSV",
        [
            goto("/"),
            *add("Eats, Shoots & Leaves"),
            follow("Download"),
            {"do": "expect_download", "filename": "books.csv"},
            see('1,"Eats, Shoots & Leaves"'),
        ],
    ),
}
SCRIPTS = {key: Script(steps=steps) for key, (_, steps) in _STEPS.items()}
SCENARIOS = {
    key: Scenario(key=key, criteria=["AC-1"], kind="new", given="an empty list", when="it is used", then=then)
    for key, (then, _) in _STEPS.items()
}
