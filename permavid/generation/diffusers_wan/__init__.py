"""The diffusers backbone. Nothing that ComfyUI loads may import this package."""
