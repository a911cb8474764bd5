"""Which of a workspace's files end up in the commit."""

from tests.support.cast import call, submit
from tests.support.meddling import begin, content, faults, files_in, shell, told
from tests.support.repos import git
from tests.support.world import FILES

LITTERING = {"check.sh": "date +%N > data.db; mkdir -p out; touch out/log\n", "data.db": "seed\n"}


def test_what_the_checks_write_is_neither_blamed_nor_committed(world, cast):
    cast.will("coder", [shell("sh check.sh; python3 -c 'import greeting'"), *submit({"a.py": ""})])
    begin(world, LITTERING).until("merge")

    assert faults(world) == [[]]
    assert files_in(world) == {*FILES, "data.db", "a.py"} and content(world, "data.db") == "seed\n"


def test_a_deliberate_change_among_such_files_is_committed_without_its_neighbours(world, cast):
    work = submit({"out/template.txt": ""}, include=["data.db"])
    cast.will("coder", [shell("sh check.sh; echo migrated > data.db"), *work])
    begin(world, LITTERING).until("merge")

    assert files_in(world) == {*FILES, "data.db", "out/template.txt"}
    assert content(world, "data.db") == "migrated\n"


def test_what_a_new_test_writes_is_left_out_but_what_the_coder_generated_stays(world, cast):
    *writes, hand_in = submit({"cases/new.sh": "touch scratch.db\n"})
    cast.will("coder", [*writes, shell("sh check.sh; echo up > migration.sql"), hand_in])
    runner = {"check.sh": "for case in cases/*.sh; do sh $case; done\n", "cases/old.sh": ""}
    asking = begin(world, runner).until("merge")

    assert files_in(world) == {*FILES, *runner, "cases/new.sh", "migration.sql"}
    assert "scratch.db" in asking.text and "scratch.db" in told(cast, "code_reviewer")


def test_what_an_application_writes_only_in_use_is_committed_only_by_name(world, cast):
    program = {
        "darkfactory.toml": "[uat]\n",
        "note": "mkdir -p uploads; date | tee uploads/1 app.log > notes.db\n",
    }
    steps = [{"do": "run", "command": "echo Hello"}, {"do": "expect_text", "text": "Hello"}]
    clear = shell("rm -r uploads app.log; git show HEAD:notes.db > notes.db")
    cast.will(
        "coder", [shell("sh note; mkdir sql; echo up | tee sql/1.sql sql/1.json"), *submit({"a.py": ""})]
    )
    cast.will("coder", submit({}, include=["sql/1.json"]), [clear, *submit({})])
    cast.will("tester", [call("submit_script", steps=steps)])
    begin(world, program | {"notes.db": "seed\n"}).until("merge")

    assert "changed these: app.log, notes.db, sql/1.json, uploads/1." in told(cast, "coder", 1)
    assert "changed these: app.log, notes.db, uploads/1." in told(cast, "coder", 2)
    assert files_in(world) == {*FILES, *program, "notes.db", "a.py", "sql/1.sql", "sql/1.json"}
    assert content(world, "notes.db") == "seed\n" and len(world.run.task("t1").attempts) == 1


def test_the_coder_hears_that_a_file_it_wrote_is_ignored(world, cast):
    cast.will("coder", submit({"a.py": "", "lib/needed.py": "", "debug.log": ""}))
    cast.will("coder", submit({".gitignore": "*.log\n"}))
    begin(world, {".gitignore": "lib/\n*.log\n"}).until("merge")

    assert "Git ignores these files" in told(cast, "coder") and "lib/needed.py" in told(cast, "coder")
    assert files_in(world) == {*FILES, ".gitignore", "a.py", "lib/needed.py"}
    assert faults(world) == [[]]


def test_an_agent_cannot_commit_and_no_hook_that_it_plants_ever_runs(world, cast):
    hook = "printf '#!/bin/sh\\ntouch hooked\\n' > hooks/post-commit; chmod +x hooks/post-commit"
    plant = f"mkdir hooks; {hook}; git config core.hooksPath hooks; git commit --allow-empty -m mine"
    cast.will("coder", [shell(plant)], submit({"a.py": ""}))
    run = begin(world).finish()

    assert "[exit code 128]" in told(cast, "coder")
    assert git(world.repo, "log", "--format=%s").splitlines() == ["Do t1", "first"]
    assert f"Dark-Factory-Run: {run.id}" in git(world.repo, "log", "-1")
    assert not list(world.folder.rglob("hooked"))
