def pytest_ignore_collect(config):
    """Collecting these files imports torch, which a run without the slow tests should not."""
    return True if config.option.markexpr == "not slow" else None
