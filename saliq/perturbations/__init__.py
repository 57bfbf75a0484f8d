"""The random changes that methods make to an image.

The modules in here use these words:

    canvas       The size of the model's input, and what else a method must know of the model.
    cell         One patch of the coarse grid on which a method measures.
    segment      A group of pixels of similar colour, which are changed together.
    reference    What takes the place of a hidden pixel, such as black or a blur.
    mask         A number for each pixel, where 1 keeps it and 0 replaces it with the reference.
    z            One random change, with a number for each cell or segment.
    probe        The rule that turns a z into an image.
    trial        A group of such images that a method wants scored.
    space        The units and the device in which a model takes its images.
    focus        The place where a target lies, such as a detected box.
"""
