import unittest

import desk
from accounts import Accounts
from store import Store


class Desk(unittest.TestCase):
    def setUp(self):
        self.store = Store(":memory:")
        self.store.add("Emma")

    def test_only_the_right_password_is_accepted(self):
        accounts = Accounts(self.store.db)
        accounts.create("reader", "right")
        self.assertTrue(accounts.verify("reader", "right"))
        self.assertFalse(accounts.verify("reader", "wrong"))

    def test_signing_out_ends_the_session(self):
        accounts = Accounts(self.store.db)
        accounts.sign_out(accounts.sign_in("reader"))
        self.assertEqual(accounts.sessions, {})

    def test_a_book_can_be_removed(self):
        self.assertIn("Remove", desk.manage(self.store.books()))
        self.store.remove(1)
        self.assertEqual(self.store.books(), [])

    def test_the_download_lists_the_books(self):
        self.assertEqual(desk.table(self.store.books()).split(), ["id,title", "1,Emma"])

    def test_a_problem_is_announced(self):
        self.assertIn('role="alert">No title', desk.problem("No title"))
