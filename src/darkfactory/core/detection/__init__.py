"""A first configuration, guessed from a repository's files. Nothing is guessed without evidence."""

from darkfactory.core.detection.findings import Files, Guess
from darkfactory.core.detection.guess import guess_config

__all__ = ["Files", "Guess", "guess_config"]
