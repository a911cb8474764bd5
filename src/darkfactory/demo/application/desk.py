"""Everything but the list itself: the account, managing books, the download and errors."""

import csv
import io
from html import escape

SIGN_IN = """<form method="post" action="/sign-in">
  <label>Name <input name="name" autofocus></label>
  <label>Password <input name="password" type="password"></label> <button>Sign in</button>
</form>"""
SIGNED_IN = """<p>Signed in as {user}. <a href="/manage">Manage</a></p>
<form method="post" action="/sign-out"><button>Sign out</button></form>"""
ROW = """<li>{title} <form method="post" action="/remove" onsubmit="return confirm('Remove this book?')">
<button name="id" value="{id}">Remove</button></form></li>"""


def page(title, body):
    return f'<!doctype html><title>{title}</title><h1>{title}</h1>{body}<p><a href="/">Back to the list</a>'


def alert(message):
    return f'<p role="alert">{escape(message)}</p>' if message else ""


def problem(message):
    return page("Sorry", alert(message))


def account(user, message=""):
    return page("Account", alert(message) + (SIGNED_IN.format(user=escape(user)) if user else SIGN_IN))


def manage(books):
    rows = "".join(ROW.format(title=escape(book["title"]), id=book["id"]) for book in books)
    return page("Manage", f"<ul>{rows}</ul>")


def table(books):
    text = io.StringIO()
    csv.writer(text).writerows([("id", "title"), *((book["id"], book["title"]) for book in books)])
    return text.getvalue()
