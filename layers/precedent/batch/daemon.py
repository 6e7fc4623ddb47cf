"""PySpark's daemon, which starts the Python workers, with one change for Linux.

Java sends each task in two writes, and holds the second until the first is acknowledged. Linux would put that
acknowledgment off for 40 ms, which is longer than many tasks take.
"""

import socket
from typing import IO

from pyspark import daemon, worker


def _do_task(infile: IO[bytes], outfile: IO[bytes]) -> None:
    with socket.fromfd(infile.fileno(), socket.AF_INET, socket.SOCK_STREAM) as java:
        java.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, True)  # it lasts only until the next answer
        java.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    worker.main(infile, outfile)


if __name__ == "__main__":
    daemon.worker_main = _do_task
    daemon.manager()
