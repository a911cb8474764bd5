"""The script that starts the supervisor. It stands in for the package, which is not importable there."""

from importlib import import_module
from pathlib import Path

__path__ = [str(Path(__file__).parent)]

if __name__ == "__main__":
    import_module("__main__.supervisor").main()
