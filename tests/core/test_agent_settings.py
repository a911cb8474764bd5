import pytest

from darkfactory.core.agent_settings import changed_settings

SKILL = ".claude/skills/ship/SKILL.md"
PLAIN = "---\nname: ship\ndescription: Ships: carefully\n---\nSteps.\n"


def protected(path, before="", after="new", links=None):
    return changed_settings([path], links or {}, lambda _: before.encode(), lambda _: after.encode()) == [
        path
    ]


def front(line):
    return PLAIN.replace("name: ship", f"name: ship\n{line}")


@pytest.mark.parametrize(
    "path",
    [
        ".claude/settings.json",
        "web/.claude/settings.local.json",
        ".claude/hooks/lint.sh",
        ".claude/hooks/stop.md",
        ".mcp.json",
        ".claude/skills/ship/scripts/run.py",
        ".cursor/hooks.json",
        ".codex/config.toml",
        ".gemini/settings.json",
        ".claude",
        "opencode.json",
        ".vscode/mcp.json",
        ".claude/skills",
    ],
)
def test_settings_hooks_and_scripts_are_protected(path):
    assert protected(path)


@pytest.mark.parametrize(
    "path", ["CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules/api.md", SKILL, "src/hooks/a.js"]
)
def test_prose_and_the_product_are_not(path):
    assert not protected(path, after=PLAIN)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (PLAIN, front("allowed-tools: Bash"), True),
        (PLAIN, "\ufeff" + front("hooks:\n  Stop: []").replace("\n", "\r\n"), True),
        (PLAIN, front("a-key-of-next-year: true"), True),
        (front("tools: Read"), PLAIN, True),
        (front("tools:\n  - Read"), front("tools:\n  - Bash"), True),
        (front("title: &t Read\ntools: *t"), front("title: &t Bash\ntools: *t"), True),
        (front("title: a ---\ntools: Read"), front("title: a ---\ntools: Bash"), True),
        (PLAIN, PLAIN + "Today: !`date`\n", True),
        (PLAIN, front("paths:\n  - 'src/**'"), False),
        (
            front("tools: Read"),
            front("tools: Read").replace("Steps", "More").replace("careful", "slow"),
            False,
        ),
    ],
)
def test_a_skill_is_protected_when_what_it_grants_changes(before, after, expected):
    assert protected(SKILL, before, after) == expected


def test_a_link_is_no_way_round():
    links = {".claude/settings.json": "conf/a.json", "conf": "etc", ".claude/agents": "docs/agents"}

    assert protected("etc/a.json", links=links) and not protected("etc/b.json", links=links)
    assert protected("docs/agents/a.md", after=front("tools: Bash"), links=links)
    assert not protected("docs/a.md", after=front("tools: Bash"), links=links)
    assert protected(SKILL, links={SKILL: "docs/a.md"})
