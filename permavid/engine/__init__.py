"""The one step that makes frames: prepare a job, generate, commit."""
