"""Runs a command, and writes its seconds and peak bytes to a file: launch.py FILE COMMAND...

A child's peak memory starts from its parent's, so the parent must be this small.
"""

import os
import sys
import time

report, *command = sys.argv[1:]
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
seconds = time.perf_counter() - started
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
os.write(os.open(report, os.O_WRONLY), f"{seconds} {peak}".encode())
sys.exit(os.waitstatus_to_exitcode(status))
