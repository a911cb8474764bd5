"""A run as one self-contained page, or as Markdown, for the person who decides whether to merge it."""
