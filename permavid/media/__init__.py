"""Pictures, depth maps, masks and videos, from files and arrays as people have them."""
