"""Every credential here is generated from a seed, so that no scanner finds one in this file."""

import base64
import hashlib
import random
import string
from concurrent.futures import ThreadPoolExecutor

import pytest

from darkfactory.adapters.secret_scan import Secret, new_secrets


def generated(length, alphabet=string.ascii_letters + string.digits, seed=1):
    return "".join(random.Random(seed).choices(alphabet, k=length))


def scan(path, after, before=""):
    return new_secrets(path, before.encode(), after.encode())


def github(seed=1):
    return f'connect("ghp_{generated(36, seed=seed)}")\n'


KEY_HEADER = "-----BEGIN RSA " + "PRIVATE KEY-----"
SHA256 = hashlib.sha256(b"a").hexdigest()
SHA512 = base64.b64encode(hashlib.sha512(b"a").digest()).decode()
SECRETS = [
    ("tests/test_a.py", github(), "GitHub Token"),
    ("app.min.js", "a;" * 2490 + github(), "GitHub Token"),
    ("README.md", "Use glpat-" + generated(20), "GitLab Token"),
    ("a.js", f"id = 'AKIA{generated(16, string.ascii_uppercase)}'", "AWS Access Key"),
    ("a.py", f"Client('sk-ant-api03-{generated(90)}')", "Anthropic API Key"),
    ("deploy/id", f"{KEY_HEADER}\n{generated(64)}\n", "Private Key"),
    ("settings.py", f'DB_PASSWORD = "{generated(16)}"', "Secret Keyword"),
    (".env", f"API_KEY={generated(32)}", "Secret Keyword"),
    ("app.yml", f"token: {SHA256}", "Hex High Entropy String"),
    ("a.go", f'h.Set("Authorization", "Bearer {generated(40)}")', "Base64 High Entropy String"),
    ("poetry.lock", f'url = "https://ci:{generated(20)}@git.example/a"', "Basic Auth Credentials"),
    ("tests/conftest.py", f'API_KEY = "{generated(40)}"', "Secret Keyword"),
]


@pytest.mark.parametrize(("path", "text", "kind"), SECRETS, ids=[secret[0] for secret in SECRETS])
def test_an_added_secret_is_found_by_line_and_kind(path, text, kind):
    assert scan(path, "first\r\n" + text) == [Secret(2, kind)]


QUIET = [
    ("package-lock.json", f'"integrity": "sha512-{SHA512}",\n"secret-box": "{SHA256}"'),
    ("uv.lock", f'{{ url = "https://files.example/tokenizers.whl", hash = "sha256:{SHA256}" }}'),
    ("go.sum", f"example.com/secret v1.0.0 h1:{SHA512}"),
    ("tests/test_auth.py", 'login(password="Tr0ub4dor&3")\npassword = "correct-horse-battery-staple"'),
    ("app.py", 'SECRET_KEY = "dev"\npassword = request.form["password"]\npassword_label = "Your password"'),
    ("seed.py", 'password = "S3cureP@ssw0rd!"\nsecret = "change-me-in-production"'),
    ("a.py", f'COMMIT = "{SHA256[:40]}"\nLICENSE = "APACHELICENSE2"\nHOST = "203.0.113.9"'),
    ("compose.yml", "url: postgresql://shop:shop@db/shop\npassword: ${DB_PASSWORD}"),
    ("README.md", "AKIA" + "IOSFODNN7EXAMPLE and ghp_" + "x" * 36),
    ("pem.py", f'if text.startswith("{KEY_HEADER}"):\n    load(text)'),
    ("a.js", 'passwordField = "confirmPasswordInput"; token = "X-Auth-Token-Refresh-Window"'),
]


@pytest.mark.parametrize(("path", "text"), QUIET, ids=[case[0] for case in QUIET])
def test_hashes_and_dummies_raise_no_alarm(path, text):
    assert scan(path, text) == []


def test_a_secret_that_was_already_there_is_not_new_even_if_it_moves():
    assert scan("a.py", f"import a\nif a: {github()}", before=github()) == []
    assert scan("a.py", github() + github(seed=2), before=github()) == [Secret(2, "GitHub Token")]


def test_a_replaced_private_key_is_new():
    old, new = (f"{KEY_HEADER}\n{generated(64, seed=seed)}\n" for seed in (1, 2))
    assert scan("key.pem", new, before=old) == [Secret(1, "Private Key")]


def test_an_allow_list_comment_does_not_silence_it():
    text = "# pragma: allowlist nextline secret\n" + github().strip() + "  # pragma: allowlist secret"
    assert scan("a.py", text) == [Secret(2, "GitHub Token")]


def test_bytes_that_are_not_utf8():
    assert new_secrets("a.py", b"", b"caf\xe9\n" + github().encode()) == [Secret(2, "GitHub Token")]


def test_scans_side_by_side_do_not_mix():
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda blank: scan("a.py", "\n" * blank + github()), range(20)))
    assert results == [[Secret(line, "GitHub Token")] for line in range(1, 21)]
