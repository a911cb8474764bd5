"""Git, as far as a run can tell: which commit contains which, what the product is, and where refs point."""


class Repository:
    def __init__(self):
        self._ancestors, self._products = {}, {}
        self.base = self.commit()
        self.refs = {}

    def commit(self, *parents, product=None):
        name = f"c{len(self._ancestors)}"
        self._ancestors[name] = frozenset([name]).union(*(self._ancestors[parent] for parent in parents))
        self._products[name] = product or f"product-of-{name}"
        return name

    def contains(self, commit, ancestor):
        return ancestor in self._ancestors[commit]

    def product(self, commit):
        return self._products[commit]
