"""The ways in which a step fails. The message says what was seen instead."""


class Mismatch(Exception):
    """The page is not as the step needs it, though it may yet become so."""


class Fault(Mismatch):
    """The application itself failed, whatever the script had done."""


class Unplayable(Mismatch):
    """The script is at fault, whatever the application does."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Mismatch(otherwise)
