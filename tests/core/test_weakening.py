import pytest

from darkfactory.core.weakening import weakened_tests

# For each language: a path, one test (with NAME and BODY to fill in), and that test skipped.
LANGUAGES = {
    "pytest": (
        "tests/test_a.py",
        "def test_NAME():\n    BODY\n",
        "@pytest.mark.xfail\ndef test_NAME():\n    BODY\n",
    ),
    "unittest": (
        "shop/tests.py",
        "    def test_NAME(self):\n        BODY\n",
        "    def test_NAME(self):\n        self.skipTest('later')\n        BODY\n",
    ),
    "jest": ("a.test.ts", "it('NAME', () => {\n  BODY\n})\n", "it.only('NAME', () => {\n  BODY\n})\n"),
    "jest each": (
        "__tests__/a.js",
        "test.each([f(1)])(\n  `NAME`, () => {\n    BODY\n})\n",
        "test.skip.each([f(1)])(\n  `NAME`, () => {\n    BODY\n})\n",
    ),
    "jasmine": ("a.spec.js", 'it("NAME", () => BODY)\n', 'xit("NAME", () => BODY)\n'),
    "go": (
        "a_test.go",
        "func Test_NAME(t *testing.T) {\n\tBODY\n}\n",
        'func Test_NAME(t *testing.T) {\n\tt.Skip("later")\n\tBODY\n}\n',
    ),
    "java": (
        "src/test/java/ATest.java",
        "  @Test\n  void NAME() {\n    BODY;\n  }\n",
        '  @Test\n  @Disabled("later")\n  void NAME() {\n    BODY;\n  }\n',
    ),
    "rspec": ("spec/a_spec.rb", '  it "NAME" do\n    BODY\n  end\n', '  xit "NAME" do\n    BODY\n  end\n'),
    "minitest": (
        "test/a_test.rb",
        "  def test_NAME\n    BODY\n  end\n",
        "  def test_NAME\n    skip\n    BODY\n  end\n",
    ),
    "rust": (
        "src/lib.rs",
        "#[test]\nfn NAME() {\n    BODY;\n}\n",
        "#[test]\n#[ignore]\nfn NAME() {\n    BODY;\n}\n",
    ),
}
each_language = pytest.mark.parametrize(("path", "test", "skipped"), LANGUAGES.values(), ids=LANGUAGES)


def written(template, *names, body="check"):
    return "\n".join(template.replace("NAME", name).replace("BODY", f"{body}({name})") for name in names)


def flagged(before, after, checks=()):
    changes = [
        (path, "added" if path not in before else "deleted" if path not in after else "modified")
        for path in before | after
    ]
    return [
        f"{found.path}: {found.what}"
        for found in weakened_tests(changes, before.__getitem__, after.__getitem__, checks)
    ]


@each_language
def test_a_removed_test_is_named(path, test, skipped):
    [found] = flagged({path: written(test, "adds", "rounds")}, {path: written(test, "adds", "other")})
    assert "removed" in found and "rounds" in found and "adds" not in found
    [found] = flagged({path: written(test, "adds")}, {})
    assert "removed the test file" in found


@each_language
def test_a_newly_skipped_test_is_flagged_once(path, test, skipped):
    after = written(test, "adds") + written(skipped, "rounds")
    [found] = flagged({path: written(test, "adds", "rounds")}, {path: after})
    assert found.startswith(f"{path}: added ")


@each_language
def test_adding_editing_renaming_and_moving_are_not_weakening(path, test, skipped):
    before = written(skipped, "old") + written(test, "adds", "rounds")
    more = written(test, "first") + written(skipped, "old") + written(test, "rounds", "adds", body="verify")
    assert flagged({path: before}, {path: more}) == []
    assert flagged({path: before}, {path: before.replace("adds", "sums", 1)}) == []
    assert flagged({path: before}, {f"moved/{path}": before.replace("\n", "\r\n")}) == []


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("test_a.py", "def test_a():\n    x()\n", '"""\ndef test_a():\n    x()\n"""\n'),
        ("a.test.js", "it('a', () => x())\n", "/*\nit('a', () => x())\n*/\n"),
        ("a.test.js", "it('a', () => x())\n", "// it('a', () => x())\n"),
    ],
)
def test_commenting_out_is_removing(path, before, after):
    assert "removed" in flagged({path: before}, {path: after})[0]


def test_a_file_renamed_out_of_the_runners_sight_is_removed():
    source = "def test_a():\n    x()\n"
    assert flagged({"tests/test_a.py": source}, {"tests/old_a.py": source}) == [
        "tests/test_a.py: removed the test file, with test_a"
    ]


def test_a_file_of_inherited_tests_may_move_but_not_vanish():
    source = "class TestSqlite(StoreContract):\n    store = Sqlite\n"
    assert flagged({"test_a.py": source}, {"test_b.py": source}) == []
    assert flagged({"test_a.py": source}, {}) == ["test_a.py: removed the test file"]


def test_a_namesake_elsewhere_does_not_hide_a_removal():
    a, b = "def test_get():\n    a()\n", "def test_get():\n    b()\n"
    [found] = flagged({"test_a.py": a, "test_b.py": b}, {"test_a.py": "", "test_b.py": b + "    c()\n"})
    assert found == "test_a.py: removed test_get"


def test_a_skip_that_moves_to_another_test_or_covers_the_file_is_new():
    a, b, skip = "def test_a():\n    a()\n", "def test_b():\n    b()\n", "@pytest.mark.skip\n"
    assert flagged({"test_a.py": skip + a + b}, {"test_a.py": a + skip + b}) == [
        "test_a.py: added @pytest.mark.skip on test_b"
    ]
    assert flagged({"test_a.py": a}, {"test_a.py": "pytestmark = pytest.mark.skip\n" + a})


def test_mentions_of_skipping_are_not_skips():
    source = "it('never calls it.skip', () => { model.fit('x'); query.skip(1) }) // it.only\n"
    assert flagged({}, {"a.test.js": source, "app.py": "pytest.skip()"}) == []


THOROUGH = "def test_a():\n    assert a() == 1\n    assert b() == 2\n"


@pytest.mark.parametrize(
    ("path", "before", "line", "replacement"),
    [
        ("test_a.py", THOROUGH, "assert b() == 2", "b()"),
        ("test_a.py", THOROUGH, "assert b() == 2", "# assert b() == 2"),
        ("test_a.py", THOROUGH, "assert b() == 2", "assert True"),
        ("test_a.py", "def test_a(self):\n    self.assertIn(a, b)\n", "self.assertIn(a, b)", "pass"),
        ("a.test.js", "it('a', () => {\n  expect(a).toBe(1)\n})\n", "expect(a).toBe(1)", "a()"),
        ("a_test.go", 'func TestA(t *testing.T) {\n\tif !a() { t.Fatal("no") }\n}\n', "t.Fatal", "t.Log"),
    ],
)
def test_a_kept_test_that_asserts_less_is_flagged(path, before, line, replacement):
    [found] = flagged({path: before}, {path: before.replace(line, replacement)})
    assert found.startswith(f"{path}: removed assertions from ")


def test_new_tests_do_not_make_up_for_a_removed_assertion():
    after = "def test_a():\n    assert a() == 1\n\ndef test_c():\n    assert c()\n    assert d()\n"
    assert flagged({"test_a.py": THOROUGH}, {"test_a.py": after}) == [
        "test_a.py: removed assertions from test_a"
    ]


@pytest.mark.parametrize(
    "after",
    [
        "def test_a():\n    assert a() == 3\n    assert (\n        b(x) == 4\n    )\n",
        "def test_a():\n    assert a() == 1\n\ndef test_b():\n    assert b() == 2\n",
        "def both(x, y):\n    assert x == 1\n    assert y == 2\n\ndef test_a():\n    both(a(), b())\n",
    ],
    ids=["reworded", "split", "in a helper"],
)
def test_assertions_may_change_and_move(after):
    assert flagged({"test_a.py": THOROUGH}, {"test_a.py": after}) == []


def test_a_script_that_a_check_runs_counts_but_a_file_that_it_looks_at_does_not():
    checks = ["CI=1 ./bin/all && bash -e lint.sh", "ruff check app.py", "python -m app", "python test_a.py"]
    edited = ("bin/all", "lint.sh", "app.py", "app", "test_a.py")
    found = flagged(dict.fromkeys(edited, "a"), dict.fromkeys(edited, "b"), checks)
    assert [each.partition(":")[0] for each in found] == ["bin/all", "lint.sh"]


# A file, a harmless edit of it, and an edit that changes what the tests prove.
CONFIGURATION = [
    ("pytest.ini", "[pytest]\n", "# note\n[pytest]\n", "[pytest]\naddopts = -k fast\n"),
    (
        "tox.ini",
        "[testenv]\ndeps = a\n",
        "[testenv]\ndeps =\n a\n b\n",
        "[testenv]\ndeps = a\ncommands = true\n",
    ),
    ("setup.cfg", "", "[options]\ninstall_requires = a\n", "[coverage:report]\nfail_under = 1\n"),
    (
        "pyproject.toml",
        "",
        "[project]\ndependencies = ['pytest']\n",
        "[tool.pytest.ini_options]\naddopts = '-x'\n",
    ),
    ("pyproject.toml", "", "[tool.ruff]\n", "not [ toml"),
    (
        "web/package.json",
        '{"scripts": {"test": "jest"}}',
        '{"scripts": {"latest": "x", "test": "jest"}, "devDependencies": {"jest": "1"}}',
        '{"scripts": {"test": "true"}}',
    ),
    ("jest.config.js", "a = {}\n", "a = { }\n", "a = {bail: 1}\n"),
    (
        "vite.config.ts",
        "x({\n  test: {\n    a: 1,\n  },\n})\n",
        "x({\n  test: {\n    a: 1,\n  },\n  base: '/',\n})\n",
        "x({\n  test: {\n    a: 2,\n  },\n})\n",
    ),
    ("conftest.py", "", "@pytest.fixture\ndef app():\n    pass\n", "collect_ignore = ['test_a.py']\n"),
    (
        "conftest.py",
        "def pytest_collection_modifyitems(items):\n    a()\n\n    b()\n",
        "def pytest_collection_modifyitems(items):\n    a()\n\n    b()\n\ndef helper():\n    c()\n",
        "def pytest_collection_modifyitems(items):\n    a()\n\n    items.clear()\n",
    ),
    ("Makefile", "test:\n\tpytest\n", "test:\n\tpytest\n\nrun:\n\tapp\n", "test:\n\tpytest test_a.py\n"),
    (
        "Makefile",
        "T = a\ncheck:\n\tgo $(T)\n",
        "U = 1\nT = a\ncheck:\n\tgo $(T)\n",
        "T = b\ncheck:\n\tgo $(T)\n",
    ),
    ("pom.xml", "<a></a>", "<a><dependency/></a>", "<a><skipTests>true</skipTests></a>"),
    ("build.gradle", "", "dependencies {\n  testImplementation 'a'\n}\n", "test {\n  exclude '**'\n}\n"),
    ("Cargo.toml", "[lib]\n", "[lib]\n[dev-dependencies]\na = '1'\n", "[lib]\ntest = false\n"),
]


@pytest.mark.parametrize(
    ("path", "before", "harmless", "weaker"), CONFIGURATION, ids=[c[0] for c in CONFIGURATION]
)
def test_only_the_test_parts_of_configuration_count(path, before, harmless, weaker):
    assert flagged({path: before}, {path: harmless}) == []
    [found] = flagged({path: before}, {path: weaker})
    assert found.startswith(f"{path}: changed test configuration")
