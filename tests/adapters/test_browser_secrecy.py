import base64
import html
import json
import re
import shlex
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from darkfactory.adapters.browser.reach import Reach
from darkfactory.adapters.browser.secrecy import Secrecy

WRITERS = [
    str,
    quote,
    quote_plus,
    lambda word: quote(quote_plus(word), safe=""),
    lambda word: re.sub("%..", lambda found: found[0].lower(), quote(word, safe="")),
    lambda word: json.dumps(word)[1:-1],
    lambda word: json.dumps(word, ensure_ascii=False)[1:-1].replace("/", "\\/").replace("<", "\\u003c"),
    lambda word: json.dumps(json.dumps(word)[1:-1])[1:-1],
    lambda word: quote(json.dumps(word, ensure_ascii=False)[1:-1]),
    html.escape,
    lambda word: word.encode("ascii", "xmlcharrefreplace").decode(),
    re.escape,
]
passwords = st.text("aZ09 \"'\\/&<>%+=$~é€😀", min_size=4, max_size=12).map(lambda middle: f"K{middle}7")


@settings(max_examples=40)
@given(passwords)
def test_a_password_is_masked_however_it_is_written(password):
    secrecy = Secrecy([password])
    for write in WRITERS:
        assert secrecy.mask(f"( {write(password)} )") == "( [masked] )"
    for name in ("al", "kim", "robin:"):
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            header = encode(f"{name}{password}".encode()).decode()
            for written in (header, quote(header, safe="")):
                before, _, after = secrecy.mask(written).partition("[masked]")
                assert len(before) <= len(name) * 4 / 3 + 3 and not after.replace("%3D", "").strip("=")


def test_what_is_left_of_a_cut_password_is_masked_and_ordinary_words_are_not():
    secrecy = Secrecy(["Uat7-0123456789abcdef", "Administrator1", "password", " "])
    assert secrecy.mask("value=Uat7-012345… UAT7-0123456789ABCDEF") == "value=[masked]… [masked]"
    assert secrecy.mask("Password of the Administrator") == "Password of the Administrator"
    assert secrecy.line("abc Uat7-0123456789abcdef", 8) == "abc [mas…"


def test_a_shell_quoted_password_is_masked():
    assert "Zq" not in Secrecy(["Zq'9x"]).mask(shlex.quote("Zq'9x"))


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://shop.test:443/cart", True),
        ("wss://SHOP.test/live", True),
        ("https://img.cdn.test/a", True),
        ("http://shop.test/", False),
        ("https://evilcdn.test/", False),
        ("https://shop.test@evil.test/", False),
        ("https://evil.test\\@shop.test/", False),
        ("file:///etc/passwd", False),
    ],
)
def test_what_is_within_reach(url, allowed):
    assert Reach("https://shop.test/review/7", ["https://*.cdn.test"]).allows(url) == allowed
