"""The saliency methods: arrays in, arrays out.

Each is one module or folder, which `table` lists. `interface` says what they take and give, and
`coalitions` and `foresight` hold what two of them share.

Beside the words of `saliq.perturbations`, the modules in here use these:

    plan         A request's method, options, target, budget and seed.
    budget       The most images that the model may be shown.
    target       The part of the model's answer that is explained, such as one class.
    objective    The model as a method sees it: it takes trials, and gives the target's scores.
    strength     How firmly the model gives the target. For a class, that is its log-odds.
    lead         How far the target is ahead of every other answer.
    aggregate    All that a method keeps of the scores, and from which it makes the map.
    frame        One round of LEG, in which the changes are orthogonal to each other.
"""
