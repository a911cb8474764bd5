import pytest

from darkfactory.core.config import Config
from darkfactory.core.guides import arrangement, documentation, lacks_guide, repetitions
from darkfactory.core.page_commands import why_inconclusive, why_not_run
from darkfactory.core.page_paths import Paths
from darkfactory.core.page_reader import read_page


@pytest.mark.parametrize(
    ("text", "blocks"),
    [
        ("```sh\n# first\ncd web  # it's here\n\nshop \\\n  --all\n```", [["cd web", "shop \\\n  --all"]]),
        ("```sh\necho 'a # b\nc'\n```", [["echo 'a # b\nc'"]]),
        ("```bash\nfor a in 1 2; do\n echo $a\ndone\n```", [["for a in 1 2; do\n echo $a\ndone"]]),
        ("```console\n$ shop list\nmake tea\n$ shop add\n```", [["shop list", "shop add"]]),
        ("    python3 app.py 8000     serve it\n    Listening on 8000", [["python3 app.py 8000"]]),
        ("- Run `make test`, not `make`.\n  ```sh\n  shop\n  ```", [["make test"], ["shop"]]),
        ("!!! note\n    Run `make test` first.", [["make test"]]),
        ("```python\nmake = 1\n```\n`GET /books`, `python >= 3.11`, `x = 1`, `export default App`", []),
    ],
)
def test_commands_are_told_from_output_and_prose(text, blocks):
    assert read_page(text).blocks == blocks


def test_links_imports_and_names_are_found():
    text = (
        "[a](a%20b.md#top) ![b](b.png) [c](https://c.test/c.md) [d](#d) `e.py:3` @f/g.md me@h.md @types/node"
    )
    page = read_page(text, imports=True)

    assert (page.links, page.names) == (["a b.md", "b.png", "f/g.md"], ["e.py"])


@pytest.mark.parametrize(
    ("why", "commands"),
    [
        (
            "placeholder",
            ["shop add <title>", "shop rm ORDER --now", "shop [--all]", "cat path/to/x", "KEY=your-key shop"],
        ),
        (
            "installs",
            [".venv/bin/pip install -e .", "cd web && npm ci", "python3 -m pip install x", "uv sync"],
        ),
        (
            "deploys",
            ["make deploy", "./deploy.sh", "npm run deploy:prod", "docker compose up", "npm publish"],
        ),
        ("changes the repository", ["git push", "rm -rf .venv"]),
        (
            "",
            [
                "go test ./...",
                "sort <in >out",
                "[ -f a ]",
                "curl -X POST localhost",
                "sqlite3 a 'SELECT * FROM b'",
                "pytest tests/test_deploy.py",
                "cargo build --release",
            ],
        ),
    ],
)
def test_what_cannot_be_tried_is_not_run(why, commands):
    for command in commands:
        assert why in why_not_run(command) and bool(why) == bool(why_not_run(command)), command


def test_only_what_the_sandbox_lacks_excuses_a_failure():
    assert why_inconclusive("cargo test", "bash: cargo: command not found", ()) == "the sandbox has no cargo"
    assert why_inconclusive("shop --key $KEY", "usage", ()) == "it needs $KEY"
    assert "network" in why_inconclusive("curl localhost", "curl: (7) Failed to connect", ())
    assert not why_inconclusive("crago test", "bash: crago: command not found", ())
    assert not why_inconclusive("A=1\nshop $A $KEY", "usage", ["KEY"])


def test_paths_are_looked_up_as_a_reader_would():
    paths = Paths(["src/shop/cart.py", "docs/use.md"], ["src/old.py"], {"export.csv"}.__contains__)
    names = {
        "held": ["src/shop/cart.py", "cart.py", "shop/", "src/**/*.py", "../src"],
        "failed": ["src/cart.py", "art.py", "src/shops", "lib/", "src/old.py"],
        "unverified": ["export.csv", "path/to/a.py", "src/RUN/"],
        None: ["text/html", "os.path", "origin/main", "1.2"],
    }
    for verdict, each in names.items():
        for name in each:
            assert (paths.name("docs/use.md", name) or [None])[0] == verdict, name
    assert paths.name("CHANGELOG.md", "src/old.py")[0] == "unverified"
    assert paths.name("README.md", "out.csv", ["shop", "--output", "out.csv"])[0] == "unverified"
    links = ("use.md", "use", "docs/use.md", "/api/")
    assert [paths.link("docs/a.md", to)[0] for to in links] == ["held", "held", "failed", "unverified"]


def test_guides_at_any_depth_are_documentation_but_no_script_or_setting_is():
    pages = ["a/b/AGENTS.md", ".claude/CLAUDE.md", ".claude/rules/a.md", "web/.claude/skills/a/SKILL.md"]
    others = [".claude/skills/a/run.sh", ".claude/agents/a.md", "docs/.claude/settings.json", "src/a.md"]

    assert documentation(Config(), pages + others) == pages
    assert documentation(Config(docs=("!a/b/AGENTS.md",)), pages) == pages[1:]
    assert lacks_guide(Config(), others) and not lacks_guide(Config(), pages[:1])
    assert not lacks_guide(Config(create_guide=False), others)


def test_guides_that_stand_for_one_another_are_pointed_out():
    texts = {"CLAUDE.md": "@AGENTS.md", "AGENTS.md": "A", "a/CLAUDE.md": "B", "a/AGENTS.md": "B"}
    imported, copied = arrangement(texts, {}, texts.get)

    assert "CLAUDE.md imports AGENTS.md" in imported and "a/AGENTS.md are copies" in copied


def test_a_guide_may_not_newly_repeat_one_that_is_read_with_it():
    rule = "Amounts are whole cents, and are never held in a float."
    nested = {"CLAUDE.md": f"- {rule}", "a/CLAUDE.md": rule}

    assert list(repetitions({}, nested)) == [f"a/CLAUDE.md repeats CLAUDE.md: {rule}"]
    assert list(repetitions({}, {"CLAUDE.md": f"@AGENTS.md\n{rule}", "AGENTS.md": rule}))
    assert not list(repetitions(nested, nested))
    assert not list(repetitions({}, dict.fromkeys(("a/CLAUDE.md", "a/AGENTS.md", "b/CLAUDE.md"), rule)))
