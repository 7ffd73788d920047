"""Times cotempo beside other tools and checks that they agree, or surveys all its commands.

Prints a Markdown table. The exit status is 1 if an answer differs or a command fails. Everything
runs on the cores that this process has, so choose those with taskset.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

import command_line
import compare
import survey
from timing import HERE, Cotempo


def create_parser() -> argparse.ArgumentParser:
    parser = command_line.create_parser(
        "benches/peers/run", __doc__, default_binary="built from here"
    )
    add = parser.add_argument
    add("--survey", action="store_true", help="time every command alone, at two sizes")
    add("--device", default="cpu", help="cotempo's device [cpu]")
    return parser


def build_binary() -> Path:
    target = HERE.parents[1] / "target"
    command = ["cargo", "build", "--release", "--locked", "--target-dir", str(target)]
    subprocess.run(command, cwd=HERE, check=True)
    return target / "release" / "cotempo"


def main() -> int:
    parser = create_parser()
    options = parser.parse_intermixed_args()
    known = list(survey.CASES if options.survey else compare.JOBS)
    header, row = (survey.HEADER, survey.row) if options.survey else (compare.HEADER, compare.row)
    names = command_line.select_jobs(parser, options, known)

    cotempo = Cotempo((options.cotempo or build_binary()).resolve(), options.device)
    command_line.print_header(cotempo, header)
    all_passed = True
    for name in names:
        with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
            cells, passed = row(name, cotempo, options.small)
        command_line.print_row(cells)
        all_passed &= passed
    return 0 if all_passed else 1


if __name__ == "__main__":
    sys.exit(main())
