"""What to do next, one module per stage."""
