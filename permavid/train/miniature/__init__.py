"""A Wan-VACE small enough to train from nothing on a CPU. What it saves is an ordinary checkpoint and Wan VAE."""
