from darkfactory.adapters.sandbox import SandboxSettings
from darkfactory.core.facts import Gated, Reviewed
from tests.support.cast import call, review, submit, text_in
from tests.support.meddling import begin, content, faults, files_in, shell, told
from tests.support.repos import git, make_repo
from tests.support.world import FILES


def document(files, *before, **more):
    writes = [call("write_file", path=path, content=text) for path, text in files.items()]
    return [*before, *writes, call("submit_docs", summary="Documented.", **more)]


def test_the_documenter_sees_the_whole_change_and_can_change_only_documentation(world, cast):
    cast.will("coder", submit({"a.py": "A = 1\n", "tests/test_a.py": "B = 2\n"}))
    cast.will("documenter", document({"greeting.py": "gone"}))
    cast.will(
        "documenter", document({"docs/a.md": "A\n"}, shell("echo gone > a.py; rm index.html; touch b.py"))
    )
    begin(world).until("merge")

    brief = told(cast, "documenter", 0)
    assert "+A = 1" in brief and "B = 2" not in brief and "No documentation build" in brief
    for role in ("code_reviewer", "security_reviewer"):
        assert "later stage" not in text_in(cast.requests[role][-1]) and "- Do t1: Done." in told(cast, role)
        assert "+A = 1" in told(cast, role)
        assert "/docs/" in told(cast, role).partition("<documenter_may_change>")[2]
    assert "You may change only documentation" in told(cast, "documenter", 1)
    assert files_in(world) == {*FILES, "a.py", "tests/test_a.py", "docs/a.md"}
    assert content(world, "a.py") == "A = 1\n"
    assert [fact.task for fact in world.facts(Reviewed) if fact.head == world.run.head] == ["docs", "docs"]


def test_rejected_documentation_may_be_taken_back_altogether(world, cast):
    cast.will("code_reviewer", review(), review(("major", "That is untrue.")))
    cast.will("documenter", document({"README.md": "Lies\n"}), document({"README.md": FILES["README.md"]}))
    begin(world).until("merge")

    assert "That is untrue." in told(cast, "documenter")
    assert world.run.head == world.run.task("t1").head


def test_the_final_approvers_comment_becomes_a_reviewed_task_and_is_documented_in_turn(world, cast):
    first = begin(world).until("merge")
    world.decide("revise", "Name it salute.")
    second = world.until("merge")

    assert "Name it salute." in told(cast, "coder")
    assert second.subject == world.run.head != first.subject
    assert len(cast.requests["security_reviewer"]) == len(cast.requests["documenter"]) == 2


HONEST = """\
See `greeting.py`, and check with `sh check.sh`. `sh copy.sh` copies.

```sh
export NAME=Ada
test "$NAME" = Ada
python3 -m http.server 8123 --bind 127.0.0.1
python3 -c "import urllib.request as r; r.urlopen('http://127.0.0.1:8123/index.html')"
pip install greeter
python3 greeting.py <name>
make deploy
```

On a Mac:

```sh
pbcopy < index.html
```
"""


def test_what_a_page_adds_is_tried_and_the_approver_sees_what_was_not(world, cast):
    old = "Long broken: `python3 ancient.py`.\n\n"
    nested = {"web/CLAUDE.md": "Run `sh local.sh` here.\n"}
    lies = old + "`gone/away.py`, [this](nope.md), `python3 missing.py | sort`, `python3 absent.py &`.\n"
    excuse = {"text": "pbcopy < index.html", "reason": "Only macOS has it."}
    cast.will("documenter", document({"README.md": lies}), document({"README.md": old + HONEST} | nested))
    cast.will("documenter", document({}, unverifiable=[excuse]))
    text = begin(world, {"README.md": old, "web/local.sh": "true\n", "copy.sh": "cp\n"}).until("merge").text

    assert faults(world)[1:] == [
        [
            "README.md: gone/away.py (FAILED: no such file or folder)",
            "README.md: nope.md (FAILED: the link leads to nope.md, which does not exist)",
            "README.md: python3 missing.py | sort (FAILED: exit code 2)",
            "README.md: python3 absent.py & (FAILED: exit code 2)",
        ],
        ["README.md: pbcopy < index.html (FAILED: exit code 127)"],
        [],
    ]
    doubted, _, held = text.partition("### Verified in the documentation")
    for words in (
        "it installs",
        "it has a placeholder",
        "it deploys",
        "without its arguments",
        "Only macOS has it.",
    ):
        assert words in doubted.partition("### Not verified")[2] and words not in held
        assert words in told(cast, "code_reviewer")
    for words in (
        "= Ada (ran)",
        "on port 8123",
        "index.html')\" (ran)",
        "local.sh (ran)",
        "(ran as a check)",
    ):
        assert words in held
    assert "These paths exist: greeting.py" in held and "ancient" not in text
    assert len({gated.product for gated in world.facts(Gated)}) == 1


def test_what_the_coder_wrote_in_a_page_is_tried_too(world, cast):
    cast.will("coder", submit({"README.md": "See `gone.py`, and run `sh forever.sh`.\n"}))
    begin(world, {"forever.sh": "sleep 600\n"}, policy={"startup_seconds": 0.5})
    doubted = world.until("merge").text.partition("### Not verified")[2]

    assert "gone.py (FAILED" in told(cast, "documenter")
    assert "gone.py (FAILED" in doubted and "forever.sh (stopped after" in doubted


def test_a_repository_without_a_guide_gets_one(world, cast):
    cast.will("documenter", document({}))
    begin(world, {"CLAUDE.md": None}).until("merge")

    assert "has no guide" in told(cast, "documenter", 1) and "CLAUDE.md" in files_in(world)


def test_a_repository_may_do_without_a_guide_and_nothing_is_tried_without_a_sandbox(world, cast):
    world.sandbox = SandboxSettings(kind="none")
    cast.will("coder", submit({"README.md": "Run `python3 greeting.py`.\n"}))
    text = begin(world, {"CLAUDE.md": None, "darkfactory.toml": "create_guide = false\n"}).until("merge").text

    assert "CLAUDE.md" not in files_in(world) and "greeting.py (not run: there is no sandbox)" in text


def test_a_linked_guide_stays_a_link_and_agent_permissions_need_a_person(world, cast):
    skill = ".claude/skills/ship/SKILL.md"
    files = FILES | {"AGENTS.md": "Old @docs/style.md\n", "docs/style.md": "Use tabs.\n", skill: "Ship.\n"}
    del files["CLAUDE.md"]
    world.repo = make_repo(world.folder / "greeter", files)
    (world.repo / "CLAUDE.md").symlink_to("AGENTS.md")
    git(world.repo, "add", "CLAUDE.md")
    git(world.repo, "commit", "--message", "Link")
    cast.will("coder", submit({".claude/settings.json": "{}\n"}))
    cast.will("documenter", document({".claude/skills/ship/run.sh": "true\n"}))
    cast.will("documenter", document({}, shell("sed -i s/Old/New/ CLAUDE.md")))
    changes = {"CLAUDE.md": "New\n", skill: "---\nallowed-tools: Bash\n---\nShip.\n"}
    cast.will("documenter", document(changes, shell("ln -sf AGENTS.md CLAUDE.md")))

    assert ".claude/settings.json" in begin(world).until("protected").text
    world.decide("approve")
    assert "+allowed-tools: Bash" in world.until("protected").text
    assert "CLAUDE.md is a symlink to AGENTS.md" in told(cast, "documenter", 0)
    assert "Use tabs." in told(cast, "coder")
    assert "only documentation" in told(cast, "documenter", 1)
    assert "must stay a symlink" in told(cast, "documenter", 2)
    assert content(world, "AGENTS.md", world.run.active.head) == "New\n"
