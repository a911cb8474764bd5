"""A scripted model for every role. Unless a test says otherwise, each does its part well, in one turn."""

import re
import threading
from collections import defaultdict, deque

SECTIONS = {
    "Goal": "Visitors are greeted by name.",
    "As-Is Baseline": "- [partial] The greeting is fixed (`greeting.py:1-2`).",
    "Scope": "The greeting.",
    "Non-Goals": "Other languages.",
    "Functional Requirements": "- FR-1: The greeting names the visitor.",
    "Acceptance Criteria": "- AC-1 (FR-1): Given a name, when I visit, then I am greeted by it.",
    "Guardrails": "Standard library only.",
    "UAT": "Start at /.",
    "Open Items": "None",
}
SPEC = "# Greet by name\n\n" + "\n\n".join(f"## {name}\n\n{body}" for name, body in SECTIONS.items())
QUESTION = {"text": "Which greeting?", "options": ["Hello", "Hi"], "recommended": "Hello"}

_ROLES = {
    "emit_readiness": "requirements",
    "submit_plan": "planner",
    "submit_scenarios": "scenario_writer",
    "submit_work": "coder",
    "submit_script": "tester",
    "submit_docs": "documenter",
}


def call(name, /, **arguments):
    return {"name": name, "input": arguments}


def ready(sections=None, **readiness):
    written = call("emit_document_section", title="Greet by name", sections=SECTIONS | (sections or {}))
    return [written, call("emit_readiness", **readiness)]


def task(key, **fields):
    return {"key": key, "title": f"Do {key}", "goal": f"Finish {key}.", "criteria": ["AC-1"]} | fields


def plan(*tasks):
    return [call("submit_plan", tasks=list(tasks))]


def submit(files, **work):
    """Write `files` and hand them in."""
    writes = [call("write_file", path=path, content=content) for path, content in files.items()]
    return [*writes, call("submit_work", **{"summary": "Done."} | work)]


def review(*findings, verdict=None):
    """Each finding is a severity and a message."""
    listed = [{"severity": severity, "path": "greeting.py", "message": text} for severity, text in findings]
    serious = any(severity != "minor" for severity, _ in findings)
    return [call("submit_review", verdict=verdict or ("fail" if serious else "pass"), findings=listed)]


def script(text, **more):
    steps = [{"do": "goto", "path": "/"}, {"do": "expect_text", "text": text}]
    return [call("submit_script", steps=steps, **more)]


def text_in(value):
    """All the text of a request, a message or a block."""
    if isinstance(value, list):
        return "\n".join(map(text_in, value))
    if isinstance(value, dict):
        return text_in([value[key] for key in ("system", "messages", "content", "text") if key in value])
    return value


def last_heard(request):
    return text_in(request["messages"][-1])


def role_of(request):
    if request["max_tokens"] == 1:
        return "probe"
    tools = [tool["name"] for tool in request["tools"]]
    if "submit_review" in tools:
        return "security_reviewer" if "security reviewer," in text_in(request["system"]) else "code_reviewer"
    return next(_ROLES[name] for name in tools if name in _ROLES)


class Cast:
    """Give it to a `ModelServer` as its `answer`."""

    def __init__(self):
        self._lines = defaultdict(deque)
        self.requests = defaultdict(list)

    def will(self, role, *replies):
        """Queue replies for a role: lists of blocks, faults, or functions of the request."""
        self._lines[role].extend(replies)

    def __call__(self, request):
        role = role_of(request)
        self.requests[role].append(request)
        reply = self._lines[role].popleft() if self._lines[role] else self._usual(role, request)
        return reply(request) if callable(reply) else reply

    def _usual(self, role, request):
        brief = text_in(request["messages"][0])
        criteria = list(dict.fromkeys(re.findall(r"AC-\d+", brief.rpartition("<criteria_to_cover>")[2])))
        scenario = {"key": "greeted", "criteria": criteria, "kind": "regression"}
        scenario |= {"given": "the start page", "when": "I visit", "then": "I am greeted"}
        number = len(self.requests[role])
        guide = [call("write_file", path="CLAUDE.md", content="Keep it small.\n")]
        return {
            "requirements": ready(),
            "planner": plan(task("t1", criteria=criteria)),
            "scenario_writer": [call("submit_scenarios", scenarios=[scenario])],
            "coder": submit({f"feature_{number}.py": f"VALUE = {number}\n"}),
            "probe": ["Hi"],
            "tester": script("Hello"),
            "documenter": [*guide * ("has no guide" in brief), call("submit_docs", summary="Nothing else.")],
        }.get(role, review())


class Held:
    """A reply that does not come until the test lets it."""

    def __init__(self, reply):
        self.reply, self.asked, self.released = reply, threading.Event(), threading.Event()

    def __call__(self, _):
        self.asked.set()
        self.released.wait(600)
        return self.reply
