"""The script that starts the supervisor. It stands in for the package, which is not importable there."""

import os
from importlib import import_module

__path__ = [os.path.dirname(__file__)]

if __name__ == "__main__":
    import_module("__main__.supervisor").main()
