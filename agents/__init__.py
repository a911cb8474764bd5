"""One loop, its tools, and the roles as data."""
