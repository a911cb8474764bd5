"""Thin Prefect tasks over actions."""
