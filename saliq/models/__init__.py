"""Opening a model in any of its forms, feeding it images, and reading its outputs.

The modules in here use these words:

    box          A black box, which is a model behind the interface `interface.BlackBox`.
    spec         How to feed a model and how to read it. The *stated* spec is what its owner gave.
                 To *complete* it is to fill in the rest, which makes a *full* spec.
    test images  The synthetic images with which a model is first tried. The code calls them probes.
    reading      The part of a full spec that says how finely the scores are rounded, and what saliq
                 had to assume about them.
    space        The units and the device of a model's input. To *place* an image is to bring it
                 there.
    xp           The array module of that device: numpy, CuPy, or a stand-in for PyTorch.
    compose      To build a batch of altered images.
    view         The image as the model sees it, after resizing and cropping.
"""
