"""Threads that share the machine's cores."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def one_thread_each() -> Iterator[ThreadPoolExecutor]:
    """BLAS is held to one thread meanwhile, or its own would fight these for the cores."""
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(os.process_cpu_count()) as pool:
        yield pool
