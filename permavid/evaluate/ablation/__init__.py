"""Trials of the memory, run on a miniature in scenes whose truth is known."""
