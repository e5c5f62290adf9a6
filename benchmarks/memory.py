"""Watching the memory of the product's processes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def largest_processes(root: int, only: str = "") -> Iterator[dict[str, int]]:
    """The most resident memory that any process below `root` had, by program.

    It is sampled ten times a second. `only` is a word that its command line must hold.
    """
    peaks: dict[str, int] = {}
    done = threading.Event()

    def watch() -> None:
        while True:
            for process in psutil.Process(root).children(recursive=True):
                with suppress(psutil.Error):
                    if not only or only in process.cmdline():
                        peaks[process.name()] = max(
                            peaks.get(process.name(), 0), process.memory_info().rss
                        )
            if done.wait(0.1):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        done.set()
        watcher.join()
