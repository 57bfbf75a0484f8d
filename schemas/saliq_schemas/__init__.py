"""The types that cross a boundary: requests, results, model specs, settings and errors.

The modules in here use these words:

    explanation    One run of saliq on one image and one model, with all that it produced.
    target         The part of the model's answer that is explained, such as a class.
    plan           A request's method, options, target, seed and *budget* of model calls.
    spec           How to feed a model and how to read its output.
    upright image  The photograph at its full size, turned as its tag says. Boxes are in its pixels.
    cell           One patch of the coarse grid on which a map is measured.
    weight         The sum of a map's absolute values.
    error bars     Each cell's standard error.
    key size       The smallest share of a map's top pixels whose masking changes the prediction.
    record         A signed in-toto statement of an explanation. Its content is its *predicate*.
    audit          One request, put to many images. Its *manifest* is its signed statement.
    doubt          A reason to distrust a map or the model on one of an audit's images.
    summary        All that an audit has found, before the user's limits are applied.
    cue            Something that recurs in a class's images, such as a watermark. It is a
                   *shortcut* if the model uses it in place of the thing itself.
    gate           A server beside a private model, which measures there. It *releases* only the
                   *aggregate*, which is all that a method keeps of the model's scores.
"""
