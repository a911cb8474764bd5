"""How well a hosted model does: requests with hidden tests, and diffs with planted bugs."""
