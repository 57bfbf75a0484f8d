"""The saliency methods: arrays in, arrays out.

Each is one module or folder, which `table` lists. `interface` says what they take and give, and
`coalitions` and `foresight` hold what two of them share.
"""
