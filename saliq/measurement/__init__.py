"""The half of an explanation that calls the model.

The modules in here use these words:

    plan         A request's method, options, target, budget and seed. A *complete* plan has its
                 defaults filled in.
    trial        A group of altered images that a method wants scored. Each row of its `z` describes
                 one change to the image.
    measurement  One run of a plan's trials on a model.
    aggregate    All that a method keeps of the scores, and from which the map is made.
    journal      The scores so far, from which an interrupted measurement resumes.
    box          A black box, which is a loaded model. See `saliq.models`.
    source       Where a measurement runs: on a box in this process, at a URL, or in a gate.
    gate         A server beside a private model, which measures there and *releases* only the
                 aggregate.
    monitor      A function that is told the progress, and stops the work by raising.
    owner        Whose explanation it is. In a service, that is the API key.
"""
