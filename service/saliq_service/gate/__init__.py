"""The privacy gate, which lets others explain a model without seeing its scores.

docs/privacy.md says what crosses it and why. The modules in here use these words:

    measurement  The model calls for one explanation, which the gate makes itself.
    draws        The random changes z that a method makes to the image. Each changes the score by
                 some y.
    release      What the gate sends back for a measurement. It is mainly the sum Σ y·z.
    scale        The unit of that sum, which the gate withholds by default.
    disclosure   What more the owner allows, with the `--release-` flags.
    terms        A digest of all else that shapes a release, such as those flags and the model's
                 weights.
    ledger       The database with the gate's secret, keys, quotas and releases.
"""
