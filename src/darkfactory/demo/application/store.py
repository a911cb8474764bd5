import sqlite3


class Store:
    def __init__(self, path):
        self.db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self.db.row_factory = sqlite3.Row
        self.db.execute("CREATE TABLE IF NOT EXISTS books (id INTEGER PRIMARY KEY, title TEXT NOT NULL)")

    def add(self, title):
        self.db.execute("INSERT INTO books (title) VALUES (?)", (title,))

    def books(self):
        return self.db.execute("SELECT * FROM books ORDER BY id").fetchall()

    def remove(self, book_id):
        self.db.execute("DELETE FROM books WHERE id = ?", (book_id,))
