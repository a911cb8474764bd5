"""What is served and scheduled."""
