"""Finding shortcuts: what a classifier uses in place of the thing itself, such as a watermark.

The search first looks for something that recurs in a class's images, which takes no model call.
It then edits images to see whether the model depends on that. The modules in here use these words:

    view         An image as the model sees it, after any crop and resizing.
    square       A view, stretched to a small square so that all images can be compared.
    texture      A square's fine detail, at unit contrast.
    pattern      A piece of texture that is searched for in other images.
    placement    Where a pattern lies in one image's square, and at what size.
    clarity      How well a pattern fits an image, in standard deviations above chance.
    seed         A first guess at a pattern, cut from a single image.
    cue          A pattern that many images share. A seed is *grown* into one.
    suspect      A cue, with all the images of one predicted class that show it.
    evidence     The positive part of a map, which speaks for the class.
    host         An image that is edited. A *donor* is one that a cue is copied from.
    control      The same edit as the cue's, made with another patch of the same shape.
    candidate    A suspect as it is reported: *confirmed* as a shortcut, *cleared*, or neither.
"""

from saliq.audits.shortcuts.images import Explained, small_map
from saliq.audits.shortcuts.search import call_allowance, find_shortcuts

__all__ = ["Explained", "call_allowance", "find_shortcuts", "small_map"]
