"""What `doctor` looks at. Nothing here creates, migrates or changes anything."""
