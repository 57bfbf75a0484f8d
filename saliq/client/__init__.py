"""`saliq.Client`: a running service, called from Python.

The modules in here use these words:

    service      saliq behind its REST API.
    key          An API key. An *idempotency* key marks a request, so that it is carried out once.
    spec         How to feed a model and how to read its output.
    submission   The request for an explanation, with its images and its idempotency key.
    state        An explanation as the service shows it: its status, its progress and its links.
    preview      A coarse map from the model calls made so far.
    record       The signed statement of an explanation, with the digests of its files.
    problem      An error as the service reports it, in the form of RFC 9457.
    summary      All that an audit of many images has found. A *manifest* signs its files.
"""

from saliq.client.client import Client

__all__ = ["Client"]
