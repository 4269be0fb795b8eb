"""Synthesis of long, revisiting clips with exact depth and poses, in the layout of UE-Mem."""
