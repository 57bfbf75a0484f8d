"""The runner, a worker's child process, which loads and calls the models."""
