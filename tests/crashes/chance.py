"""Kills at random moments, spread over a whole run however fast the machine is."""

import time


class Chance:
    def __init__(self, random, kills, facts, seconds_per_fact):
        """Each kill comes a random while after a random one of an undisturbed run's `facts`."""
        self._random, self._longest = random, seconds_per_fact
        self._places = sorted(random.randrange(1, facts) for _ in range(kills))
        self._at = None

    def strike(self, progress, kill):
        """Calls `kill` when it is due, until that finds a victim."""
        if self._at is None and self._places and progress >= self._places[0]:
            self._at = time.monotonic() + self._random.uniform(0, self._longest)
        if self._at is not None and time.monotonic() >= self._at and kill():
            self._places, self._at = self._places[1:], None
