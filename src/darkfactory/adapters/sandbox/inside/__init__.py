"""The code that runs inside the sandbox, on the bare interpreter.

It imports only the standard library, and psutil where there is no /proc. Every sandbox waits for those
imports, so it does without pathlib and typing.
"""
