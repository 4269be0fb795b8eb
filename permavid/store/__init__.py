"""What is on disk: the user's own files, chunk files, the manifest with its takes, and older formats."""
