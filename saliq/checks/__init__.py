"""Checks on a map: how faithful, how sane and how certain it is, and where it lies.

The modules in here use these words, besides those of `saliq.measurement`:

    weight       The sum of a map's absolute values.
    cell         One patch of the coarse grid on which a map is measured.
    error bars   Each cell's standard error. A cell *stands above* them if its 95% interval leaves
                 out zero.
    flat         A flat map is the same everywhere.
    masking      One way to replace pixels, such as with black or with a blur.
    evaluation   Masking a map's top pixels and watching the model, beside the same for a random
                 map. `faithfulness` defines its figures: key size, deletion and insertion.
    lead         A number that is positive as long as the target is the model's answer.
    trust        How a map stands against its error bars and against that random map.
    verdict      Whether to rely on a map: reliable, weak or unreliable.
    doubt        A reason to call a map weak or unreliable.
"""
