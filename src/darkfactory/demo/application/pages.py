from html import escape

PAGE = """<!doctype html>
<title>Reading list</title>
<h1>Reading list</h1>
<nav><a href="/account">Account</a> <a href="/books.csv">Download</a></nav>
<form method="post" action="/add" onsubmit="this.querySelector('button').disabled = true">
  <label>Title <input name="title" required></label> <button>Add</button>
</form>
<ul>{items}</ul>
"""


def item(book):
    return f"<li>{escape(book['title'])}</li>"


def index(books):
    return PAGE.format(items="".join(map(item, books)))
