import unittest

import pages
from store import Store


class Books(unittest.TestCase):
    def setUp(self):
        self.store = Store(":memory:")
        self.store.add("Emma")

    def test_an_added_book_is_listed(self):
        self.assertIn("Emma", pages.index(self.store.books()))
