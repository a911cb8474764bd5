"""The demo's scripted model. It keeps no state: each reply follows from the request alone."""

import json
import tomllib
from importlib.resources import files
from typing import Any

Reply = list[str | dict[str, Any]]

REQUEST = "Let me tick off the books that I have finished"
_VIEWS = {"all": "all books", "unread": "only unread books"}
_TASKS = {
    "store": ("Remember which books are finished", ["AC-1"], ["store.py"]),
    "button": ("Add a button that finishes a book", ["AC-1"], ["pages.py", "app.py"]),
    "filter": ("Switch between all and unread books", ["AC-2"], ["pages.py", "app.py"]),
}
_CHANGES = tomllib.loads((files("darkfactory.demo") / "changes.toml").read_text(encoding="utf-8"))


def _call(name: str, /, **arguments: object) -> dict[str, Any]:
    return {"name": name, "input": arguments}


def answer(request: dict[str, Any]) -> Reply:
    tools = {tool["name"] for tool in request["tools"]}
    said = [json.dumps(message["content"]) for message in request["messages"] if message["role"] == "user"]
    scripts = {
        "emit_readiness": _requirements,
        "submit_plan": _plan,
        "submit_scenarios": _scenarios,
        "submit_work": _code,
        "submit_review": _security if "security reviewer" in json.dumps(request["system"]) else _review,
        "submit_script": _test,
        "submit_docs": _document,
    }
    return next(script for tool, script in scripts.items() if tool in tools)(said)


def _requirements(said: list[str]) -> Reply:
    if len(said) == 1:
        return [_call("read_file", path=path) for path in ("store.py", "pages.py", "app.py")]
    if len(said) == 2:
        options = [view.capitalize() for view in _VIEWS.values()]
        question = {"text": "Which books should the list open with?", "options": options}
        return [
            _call("emit_commentary", text="A book has only a title today, and the page has no filter."),
            _call("emit_questions", questions=[question | {"recommended": options[0]}]),
        ]
    if len(said) > 3:
        return [_call("emit_commentary", text="A scripted model cannot revise."), _call("emit_readiness")]
    view = _VIEWS["unread" if "unread" in said[-1].lower() else "all"]
    sections = {
        "Goal": "A reader can tick off a finished book, and see what is left to read.",
        "As-Is Baseline": "- [implemented] Books are added and listed (`store.py:10-14`, `pages.py:14-19`).\n"
        "- [missing] Nothing records that a book is finished (`store.py:8`).",
        "Scope": "Storage, the page and its form handling.",
        "Non-Goals": "Undoing a finish. Dates and ratings.",
        "Functional Requirements": "- FR-1: An unread book can be marked as finished.\n"
        f"- FR-2: Links switch between all books and unread ones. The list opens with {view}.",
        "Acceptance Criteria": '- AC-1 (FR-1): Given a book, when I press Finish, then "All" shows it '
        'as "(finished)".\n- AC-2 (FR-2): Given a finished and an unread book, when I follow "Unread", then '
        "only the unread one is listed.",
        "Guardrails": "Standard library only. An existing books.db keeps its books. Titles stay escaped.",
        "UAT": "Start at /. A fresh instance has no books: type a Title and press Add.",
        "Open Items": "None",
    }
    return [
        _call("emit_document_section", title="Tick off finished books", sections=sections),
        _call("emit_readiness"),
    ]


def _plan(_: list[str]) -> Reply:
    tasks = [
        {"key": key, "title": title, "goal": f"{title}.", "criteria": criteria, "files": paths}
        for key, (title, criteria, paths) in _TASKS.items()
    ]
    return [_call("submit_plan", tasks=tasks)]


def _scenarios(_: list[str]) -> Reply:
    given = {"kind": "new", "given": "I have added Emma and Dune"}
    finish = {"key": "finish", "criteria": ["AC-1"], "when": "I finish Emma and follow All"}
    unread = {"key": "unread", "criteria": ["AC-2"], "when": "I finish Emma and follow Unread"}
    scenarios = [
        given | finish | {"then": "Emma is marked (finished)"},
        given | unread | {"then": "only Dune is listed"},
    ]
    return [_call("submit_scenarios", scenarios=scenarios)]


def _code(said: list[str]) -> Reply:
    titles = {key: title for key, (title, _, _) in _TASKS.items()} | {"fix": "Fix what acceptance found"}
    key = next((key for key, title in titles.items() if f"<task>\\n{title}" in said[0]), "")
    submission, edited = divmod(len(said) - 1, 2)
    if submission >= len(_CHANGES.get(key, [])):
        return [_call("submit_work", summary="Nothing.", blocked_reason="A scripted model cannot do this.")]
    change = _CHANGES[key][submission]
    if edited:
        return [_call("submit_work", summary=change["summary"])]
    view = "unread" if f"opens with {_VIEWS['unread']}" in said[0] else "all"
    edits = [
        _call("edit_file", **edit | {"new": edit["new"].replace("$view", view)}) for edit in change["edits"]
    ]
    return [*edits, _call("run_command", command="python3 -m unittest")]


def _review(_: list[str]) -> Reply:
    return [_call("submit_review", verdict="pass", findings=[])]


def _security(said: list[str]) -> Reply:
    if "+    label = f" not in said[0].partition("</diff>")[0]:
        return _review(said)
    message = "The title goes into aria-label unescaped, so a title can inject a script. Escape it."
    finding = {"severity": "blocking", "path": "pages.py", "line": 17, "message": message}
    return [_call("submit_review", verdict="fail", findings=[finding])]


def _test(said: list[str]) -> Reply:
    steps = [{"do": "goto", "path": "/"}]
    for title in ("Emma", "Dune"):
        steps += [
            {"do": "fill", "label": "Title", "value": title},
            {"do": "click", "role": "button", "name": "Add"},
        ]
    steps.append({"do": "click", "role": "button", "name": "Finish Emma"})
    if "follow Unread" not in said[0]:
        steps += [
            {"do": "click", "role": "link", "name": "All"},
            {"do": "expect_text", "text": "Emma (finished)"},
        ]
        return [_call("submit_script", steps=steps)]
    steps += [{"do": "click", "role": "link", "name": "Unread"}, {"do": "expect_text", "text": "Dune"}]
    if len(said) == 1:
        return [_call("browse", steps=steps)]
    defect = "Unread still lists Emma after she is finished." if "Emma (finished)" in said[1] else ""
    return [_call("submit_script", steps=[*steps, {"do": "expect_no_text", "text": "Emma"}], defect=defect)]


def _document(_: list[str]) -> Reply:
    new = "press **Add**. Press **Finish** when you have read it;\n**All** and **Unread** switch the view."
    guide = (
        "# Reading list\n\nStandard library only. Run the tests with `python3 -m unittest`.\n\n"
        "`app.py` handles requests, `pages.py` writes the HTML and `store.py` holds the SQL.\n"
    )
    return [
        _call("write_file", path="CLAUDE.md", content=guide),
        _call("edit_file", path="README.md", old="press **Add**.", new=new),
        _call("submit_docs", summary="The README explains Finish and the two views, and agents get a guide."),
    ]
