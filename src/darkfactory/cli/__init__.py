"""The darkfactory command."""
