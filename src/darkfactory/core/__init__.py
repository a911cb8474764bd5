"""Contracts, facts and the reducer. No I/O and no clock."""
