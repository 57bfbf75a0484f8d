"""PyTorch modules, and the checkpoints of transformers and timm.

PyTorch is an optional extra. Only `extra` can be imported without it.
"""
