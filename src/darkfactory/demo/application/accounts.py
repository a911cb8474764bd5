"""Run this file to create the accounts, with the passwords in $UAT_PASSWORD_<NAME>."""

import hashlib
import os
import secrets

from store import Store


def digest(password, salt):
    return hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 50_000)


class Accounts:
    def __init__(self, db):
        self.db, self.sessions = db, {}
        db.execute("CREATE TABLE IF NOT EXISTS accounts (name TEXT PRIMARY KEY, salt BLOB, digest BLOB)")

    def create(self, name, password):
        salt = secrets.token_bytes(16)
        self.db.execute("REPLACE INTO accounts VALUES (?, ?, ?)", (name, salt, digest(password, salt)))

    def verify(self, name, password):
        known = self.db.execute("SELECT * FROM accounts WHERE name = ?", (name,)).fetchone()
        return bool(known) and secrets.compare_digest(known["digest"], digest(password, known["salt"]))

    def sign_in(self, name):
        session = secrets.token_hex(16)
        self.sessions[session] = name
        return session

    def sign_out(self, session):
        self.sessions.pop(session, None)


if __name__ == "__main__":
    accounts = Accounts(Store("books.db").db)
    for name in ("librarian", "reader"):
        accounts.create(name, os.environ[f"UAT_PASSWORD_{name.upper()}"])
