"""Lambda's limits, for a process of its own. It is run as a script, by an interpreter that sees only the layers."""

import time

start = time.perf_counter()

import _multiprocessing  # noqa: E402
import errno  # noqa: E402
import json  # noqa: E402
import os  # noqa: E402
import sys  # noqa: E402

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT


class NoSharedMemory(_multiprocessing.SemLock):
    def __new__(cls, *_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))


def read_only_but_for(disk):
    def check(event, arguments):
        writes = event in ("os.mkdir", "os.rename") or (event == "open" and arguments[2] & _WRITING)
        if writes and not isinstance(arguments[0], int):
            path = os.path.abspath(os.fsdecode(arguments[0]))
            if path != os.devnull and os.path.commonpath([path, disk]) != disk:
                raise OSError(errno.EROFS, os.strerror(errno.EROFS), path)

    sys.addaudithook(check)


def used(disk):
    """With the files that have no name left, but are open or mapped."""
    sizes = {}
    named = (os.path.join(folder, name) for folder, _, names in os.walk(disk) for name in names)
    opened = (x.path for x in os.scandir("/proc/self/fd") if os.readlink(x.path).startswith(disk))
    for path in (*named, *opened):
        sizes[os.stat(path).st_ino] = os.stat(path).st_size
    return sum(sizes.values())


def main():
    module, events, sys.path[:0] = json.load(sys.stdin)
    disk = os.environ["TMPDIR"]
    _multiprocessing.SemLock = NoSharedMemory
    read_only_but_for(disk)
    handler = __import__(module).handler
    answers, ends, disk_bytes = [], [time.perf_counter() - start], 0
    for event in events:
        answers.append(handler(event, None))
        ends.append(time.perf_counter() - start)
        disk_bytes = max(disk_bytes, used(disk))
    with open("/proc/self/maps") as maps, open("/proc/self/status") as status:
        libraries = sorted({line.split()[-1] for line in maps if ".so" in line})
        peak = next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))
    measured = {"seconds": ends, "libraries": libraries, "peak_bytes": peak, "disk_bytes": disk_bytes}
    measured["processor_seconds"] = time.process_time()
    print(json.dumps({"answers": answers} | measured))


if __name__ == "__main__":
    main()
