"""All that touches ComfyUI beside the nodes themselves: its models, caches, folders, tensors and routes."""
