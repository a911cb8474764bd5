"""Prefect blocks: the settings and credentials that open each adapter."""
