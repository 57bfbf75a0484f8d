"""Comparing two audits of the same images, which are called A and B.

The modules in here use these words, besides those of `saliq.audits`:

    answer       What a model says of an image: its class, its value, its boxes or its areas.
    question     What a map explains: a class, an output, an object or a region.
    weight       The sum of a map's absolute values.
    evidence     A map's values, as shares of its weight.
    cell         One patch of the coarse grid on which a map is measured.
    error bars   Each cell's standard error, which comes from the random sample of altered images.
    movement     The patch of an image in which the two maps differ most.
    difference   What was found for one image. It has *changed* if the answers differ, and *moved*
                 if they agree but the evidence differs by more than the error bars. Otherwise it
                 is *unchanged*, or *not compared* if something could not be checked.
"""
