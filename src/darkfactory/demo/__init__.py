"""A bundled application and a scripted model."""
