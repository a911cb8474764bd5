"""How many tests ran, from a runner that writes no report: unittest's, and so Django's."""

import re

_PASSED = re.compile(r"^Ran (\d{1,9}) tests? in [\d.]+s\s+OK(?: \(skipped=(\d{1,9}))?", re.MULTILINE)


def count_in_summary(output: str) -> int:
    """Of the last suite that passed, less those skipped. An earlier one may be cut from a long output."""
    summaries = _PASSED.findall(output)
    ran, skipped = summaries[-1] if summaries else (0, 0)
    return max(0, int(ran) - int(skipped or 0))
