"""Dark Factory: from a vague request to a merged change."""
