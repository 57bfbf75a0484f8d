"""The saliency methods: arrays in, arrays out. Each is one module or folder."""
