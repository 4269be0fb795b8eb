"""The paper's ablation of the memory, run on a miniature model in procedural scenes, where the truth is known."""
