"""The arithmetic behind the published figures."""

import pytest

from bench.__main__ import MEASURES, PAGE
from bench.billing import bill
from bench.figures import Figure, rewrite
from bench.model import Exchange, gaps
from darkfactory.core.pricing import Usage

MARK = {"cache_control": {"type": "ephemeral"}}


def block(tokens, letter="x"):
    return {"type": "text", "text": letter * (4 * tokens - len("typetexttext"))}


def request(*blocks, **more):
    return {"model": "m", "messages": [{"role": "user", "content": list(blocks)}]} | more


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (request(block(600), block(10) | MARK), Usage(cache_read=600, cache_write=10)),
        (request(block(600), block(10), **MARK), Usage(cache_read=600, cache_write=10)),
        (request(block(600) | MARK, block(10)), Usage(cache_read=600, input=10)),
        (request(block(600), block(10)), Usage(input=610)),
        (request(block(600, "y") | MARK), Usage(cache_write=600)),
        (request(block(600) | MARK, model="another"), Usage(cache_write=600)),
        (request(block(600) | MARK, system=[block(10)]), Usage(cache_write=610)),
        (request(block(600), *[block(10)] * 19, **MARK), Usage(cache_read=600, cache_write=190)),
        (request(block(600), *[block(10)] * 20, **MARK), Usage(cache_write=800)),
        (request(block(500) | MARK), Usage(input=500)),
    ],
)
def test_the_cache_is_read_only_for_a_marked_and_unchanged_prefix_within_reach(second, expected):
    assert bill([request(block(600) | MARK), second]) == [Usage(cache_write=600), expected]


def test_a_tool_result_is_the_same_whether_its_text_is_bare_or_in_a_block():
    bare = {"type": "tool_result", "content": block(600)["text"]}
    first, second = bill([request(bare | {"content": [block(600) | MARK]}), request(bare | MARK)])
    assert second == Usage(cache_read=first.cache_write) != Usage()


def test_the_servers_own_time_is_left_out():
    assert gaps([Exchange({}, 0, 5), Exchange({}, 5.25, 9)]) == [250]


@pytest.mark.parametrize(
    ("figure", "result"),
    [
        (Figure("", 10, "ms", ("peer", 20), 0.5), "met"),
        (Figure("", 10.01, "ms", ("peer", 20), 0.5), "MISSED"),
        (Figure("", 10, "ms", ("peer", 0), 0.5), "MISSED"),
        (Figure("", 0, most=0), "met"),
        (Figure("", 1, most=0), "MISSED"),
        (Figure("", 89.99, least=90), "MISSED"),
        (Figure("", 1), ""),
    ],
)
def test_a_target_is_judged_before_rounding(figure, result):
    assert figure.cells()[-1] == result


def test_every_measure_has_its_own_place_in_the_manual(tmp_path):
    (page := tmp_path / "page.md").write_text(PAGE.read_text())
    for name in [*MEASURES, "machine"]:
        rewrite(page, name, "old")
        rewrite(page, name, rf"\1 new {name}")
    assert page.read_text().count(r"\1 new") == len(MEASURES) + 1 and "\nold\n" not in page.read_text()
    assert page.read_text().count("\n## ") == PAGE.read_text().count("\n## ")
    with pytest.raises(LookupError, match="<!-- unknown -->"):
        rewrite(page, "unknown", "")
