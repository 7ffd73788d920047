"""The options and Markdown output that main.py and gpu.py share."""

import argparse
from collections.abc import Collection
from fnmatch import fnmatch
from pathlib import Path

from timing import CORES, Cotempo


def create_parser(program: str, description: str, default_binary: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        program, description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", default=["*"], metavar="NAME", help="such as modules or 'dtw-*' [all]")
    add("--small", action="store_true", help="only small inputs, to check the set-up")
    add("--list", action="store_true", help="list the names, and run nothing")
    add("--cotempo", type=Path, metavar="BINARY", help=f"the binary to time [{default_binary}]")
    return parser


def select_jobs(
    parser: argparse.ArgumentParser, options: argparse.Namespace, job_names: Collection[str]
) -> list[str]:
    """Returns the `job_names` that match NAME. Exits after --list, or on an invalid option."""
    for pattern in options.names:
        if not any(fnmatch(name, pattern) for name in job_names):
            parser.error(f"no job name matches {pattern}; see --list")
    names = [name for name in job_names if any(fnmatch(name, pattern) for pattern in options.names)]
    if options.list:
        print(*names, sep="\n")
        parser.exit()
    if options.cotempo and not options.cotempo.is_file():
        parser.error(f"there is no file {options.cotempo}; set --cotempo to the binary's path")
    return names


def print_row(cells: list[str]) -> None:
    escaped_cells = (" ".join(cell.split()).replace("|", r"\|") for cell in cells)
    print("|", " | ".join(escaped_cells), "|", flush=True)


def print_header(cotempo: Cotempo, column_names: list[str]) -> None:
    print(f"{cotempo.once('--version').stdout.strip()}, on {CORES} cores\n")
    print_row(column_names)
    print_row(["---"] * len(column_names))
