import sys
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import desk
import pages
from accounts import Accounts
from store import Store


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(*self.show())

    def do_POST(self):
        self.reply(*self.change())

    def show(self):
        path, books = self.path.partition("?")[0], self.server.store.books()
        if path == "/":
            return 200, pages.index(books)
        if path == "/account":
            return 200, desk.account(self.user())
        if path == "/manage":
            if self.user() != "librarian":
                return 403, desk.problem("Only the librarian manages the list.")
            return 200, desk.manage(books)
        if path == "/books.csv":
            return 200, desk.table(books), {"Content-Disposition": "attachment; filename=books.csv"}
        return 404, desk.problem("There is no such page.")

    def change(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        store, accounts, headers = self.server.store, self.server.accounts, {"Location": "/"}
        if self.path == "/add":
            if not (title := form.get("title", "").strip()):
                return 400, desk.problem("Give the book a title.")
            store.add(title)
        elif self.path == "/remove":
            if self.user() != "librarian":
                return 403, desk.problem("Only the librarian removes books.")
            store.remove(form.get("id"))
        elif self.path == "/sign-in":
            if not accounts.verify(form.get("name", ""), form.get("password", "")):
                return 401, desk.account(None, "Wrong name or password.")
            headers["Set-Cookie"] = f"session={accounts.sign_in(form['name'])}; HttpOnly; SameSite=Lax"
        elif self.path == "/sign-out":
            accounts.sign_out(self.session())
        return 303, "", headers

    def session(self):
        cookie = SimpleCookie(self.headers.get("Cookie", "")).get("session")
        return cookie and cookie.value

    def user(self):
        return self.server.accounts.sessions.get(self.session())

    def reply(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Type": "text/html; charset=utf-8", **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    server.store = Store("books.db")
    server.accounts = Accounts(server.store.db)
    server.serve_forever()
