"""A module for each subject. Every measure takes the lab and yields figures."""
