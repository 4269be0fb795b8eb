"""The ComfyUI nodes, and the backbone that runs generators on ComfyUI's own Wan."""
