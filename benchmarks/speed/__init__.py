"""What saliq adds to bare inference."""

from time import perf_counter

from saliq_service.launch.all_in_one import SAMPLE

PHOTO = SAMPLE.read_bytes()


def timed(work, *arguments, **keywords):
    start = perf_counter()
    value = work(*arguments, **keywords)
    return perf_counter() - start, value
