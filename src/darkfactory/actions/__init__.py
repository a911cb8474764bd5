"""The executor and a handler for each kind of action."""
