"""Audits: many images, explained on this machine or by a service, and judged together.

The modules in here use these words, besides those of `saliq.measurement`:

    region       An *expected* region: the boxes or the mask where the model should look.
    case         One image to be audited, with its name and any region.
    record       The signed statement of one explanation. Its content is called the *facts*.
    row          An image's line in the results.
    limits       The user's thresholds, such as `max_doubtful`.
    doubt        A reason to distrust a map or the model on one image, in words. An image with one
                 is *doubtful*.
    observation  What one record shows that could raise a doubt, whatever the limits are.
    history      All the observations that were ever made under one image's name.
    outcome      A name's row, its present observation and its history.
    truth        An image's true class.
    contrast     A second map of a wrong prediction, which sets it against the true class.
    shortcut     Something that a model uses in place of the thing itself, such as a watermark.
    findings     What holds across the images: the shortcuts, the accuracy and the mean maps.
    summary      The outcomes and the findings, before any limit is applied.
    site         The place with an audit's files and its model: this machine, or a worker.
    verdict      Whether the audit keeps within its limits.
    manifest     The signed statement of the verdict, with the digests of the audit's files.
    gallery      The part of the report that holds a small picture of each map.
"""
