"""Turning a model's output into the one number that is explained.

The modules in here use these words:

    task      A kind of model, such as a classifier or a detector.
    target    The part of the model's answer that is explained, such as a class or one detected box.
    bind      To settle the target from the request and the model's output for the original image.
    f         The number that is explained.
    strength  How firmly the model gives the target, on the scale of log-odds for every task.
    lead      A number that is positive while the target is still the model's answer.
    focus     The part of the image at which a method should look more closely.

`saliq.measurement` explains the words "plan" and "journal".
"""
