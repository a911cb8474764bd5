import pytest
from hypothesis import given
from hypothesis import strategies as st

from darkfactory.adapters.masking import MASK, Masker

SECRETS = ["dummy-secret", "secret-overlap", "two words (.*)", "pässwörd\nline"]
# Built from parts, so that no scanner takes them for leaked keys.
TOKENS = [
    "sk-ant-" + "api03-" + "x" * 95,
    "glpat-" + "x" * 20,
    "glpat-" + "x" * 40 + ".01.abcdefghi",
    "glrt-" + "x" * 20,
    "AKIA" + "X" * 16,
    "ASIA" + "X" * 16,
    "ghp_" + "x" * 36,
    "github_pat_" + "x" * 82,
    "xoxb-" + "1" * 30,
]
MASKER = Masker(SECRETS)


def streamed(chunks):
    pieces = []
    stream = MASKER.stream(pieces.append)
    for chunk in chunks:
        stream.feed(chunk)
    stream.close()
    return "".join(pieces)


@pytest.mark.parametrize("secret", SECRETS + TOKENS)
def test_a_secret_is_masked_wherever_the_chunks_break(secret):
    text, masked = f'key="{secret}", or {secret}', f'key="{MASK}", or {MASK}'
    assert MASKER.mask(text) == streamed(text) == masked
    assert {streamed([text[:cut], text[cut:]]) for cut in range(len(text))} == {masked}


def test_overlapping_secrets_leave_no_remainder():
    assert MASKER.mask("a dummy-secret-overlap b") == streamed("a dummy-secret-overlap b") == f"a {MASK} b"


def test_ordinary_text_and_placeholder_secrets_change_nothing():
    text = "test the task-ant-farm in ASIA with glpat-short, a dummy-secre \ud800"
    assert Masker(["", " ", "test", *SECRETS]).mask(text) == streamed(text) == text


def test_a_secret_longer_than_any_token_is_masked_across_chunks():
    secret, pieces = "ab/+" * 500, []
    stream = Masker([secret]).stream(pieces.append)
    for chunk in ("<", secret[:900], secret[900:1999], secret[1999:], ">"):
        stream.feed(chunk)
    stream.close()
    assert "".join(pieces) == f"<{MASK}>"


def test_only_an_unfinished_word_is_held_back():
    pieces = []
    MASKER.stream(pieces.append).feed("Reading the fi")
    assert pieces == ["Reading the "]


@pytest.mark.parametrize("start", ["", "sk-ant-"])
def test_a_megabyte_without_a_break_is_not_held_back(start):
    pieces = []
    stream = MASKER.stream(pieces.append)
    for chunk in [start, *["x" * 1000] * 1000]:
        stream.feed(chunk)
    assert sum(map(len, pieces)) > 1_000_000 - 1100


FRAGMENTS = st.sampled_from([*SECRETS, *TOKENS, "dummy-", "-overlap", "two ", "sk-ant-", " ", "\n", "X", "."])


@given(st.lists(FRAGMENTS, max_size=5).map("".join), st.integers(1, 40))
def test_streaming_masks_exactly_what_masking_at_once_does(text, size):
    masked = streamed(text[start : start + size] for start in range(0, len(text), size))
    assert masked == MASKER.mask(text)
    assert not any(secret in masked for secret in SECRETS)
