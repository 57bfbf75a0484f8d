"""The worker daemon: it takes jobs from the queue, and runs them in a child process.

Beside the words of `saliq_store`, the modules in here use these:

    runner       That child process. It holds the models, and can be killed without harm.
    job          A piece of work as the worker has it, such as one explanation.
    task         The part of a job that touches a model, and so goes to the runner.
    place        Room for one of the explanations that a worker runs at once.
    make way     To go back into the queue, with the scores so far, so that another key gets a turn.
"""
