"""Prefect flows: the driver, one flow per stage, and the reconciler."""
