"""How much a repository has to do with a request, cheaply enough to rank many."""

import math
from collections import Counter
from collections.abc import Sequence

from darkfactory.adapters.git.command import text
from darkfactory.adapters.git.repository import Repository, revision
from darkfactory.adapters.git.search import GREP

_MOST_WORDS = 40
_GREP_SECONDS = 5


def relevance(repository: Repository, commit: str, name: str, words: Sequence[str]) -> float:
    """From 0, when no word occurs, to 1. Repetition counts for little, so size alone does not win."""
    terms = list(dict.fromkeys(term for word in words for term in word.lower().replace("\0", " ").split()))
    terms = terms[:_MOST_WORDS]
    if not terms:
        return 0.0
    files = repository.files(commit)
    paths = "\n".join(files).lower()
    readmes = [path for path in files if "/" not in path and path.lower().startswith("readme")]
    readme = "\n".join(text(repository.read(commit, path) or b"") for path in readmes[:3]).lower()
    mentions = _mentions(repository, commit, terms)
    scores = (
        0.2 * (term in name.lower())
        + 0.3 * _saturated(paths.count(term))
        + 0.3 * _saturated(readme.count(term))
        + 0.2 * _saturated(mentions[term])
        for term in terms
    )
    return math.fsum(scores) / len(terms)


def _saturated(count: int) -> float:
    return count / (count + 1)


def _mentions(repository: Repository, commit: str, terms: list[str]) -> Counter[str]:
    """Occurrences in the first matching lines of each file, as far as grep gets in its time."""
    patterns = [word for term in terms for word in ("-e", term)]
    options = ("-F", "-i", "-o", "-h", "--no-line-number", "--max-count=5")
    with repository.git.start(*GREP, *options, *patterns, revision(commit), seconds=_GREP_SECONDS) as grep:
        assert grep.stdout
        return Counter(text(line).strip().lower() for line in grep.stdout)
