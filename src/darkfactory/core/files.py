"""Names in the factory's folder that more than one layer knows."""

BALLAST = "ballast"
"""Takes up room, to be deleted when something else has taken the last byte."""
