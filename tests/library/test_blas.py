"""The limit on BLAS's threads. It runs in a new process, because the tests' own has a limit."""

import subprocess
import sys

PROGRAM = """
from concurrent.futures import ThreadPoolExecutor
import numpy
from threadpoolctl import threadpool_info
from saliq import blas

def threads():
    return [each["num_threads"] for each in threadpool_info()]

before = threads()
within = blas.single_threaded()(threads)
assert set(within()) == {1}
assert set(ThreadPoolExecutor().submit(within).result()) == {1}
assert threads() == before
"""


def test_the_limit_holds_in_another_thread_than_the_one_that_first_asked_for_it(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
