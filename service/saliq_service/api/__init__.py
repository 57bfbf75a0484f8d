"""The HTTP API. It reads the store and queues work, and never runs a model.

Beside the words of `saliq_store`, the modules in here use these:

    key          An API key, or the name under which it was made.
    caller       Whoever sent a request: a key, a signed link, or a local user who needs no key.
    signed link  A path with a token, which opens one file for a short time without a key.
    held         A reply is held if it is not sent until something has happened, or time is up.
    admission    A key's right to be served, which is checked again while its request stays open.
    lane         One kind of heavy work that the API does itself, such as drawing pictures.
    turn         A request's right to work in a lane. Each key has only a few turns at a time.
    view         An explanation's map, coloured on request and perhaps with other settings.
    instance     KServe's word for one image of a request.
"""
