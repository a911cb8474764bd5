from tests.line.conftest import cast, world

__all__ = ["cast", "world"]
