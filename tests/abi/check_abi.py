#!/usr/bin/env python3
"""Checks the public headers or the shared library against facts/. A FAIL line states what should have
been true. CC and CXX choose the compilers."""

import argparse
import sys
from pathlib import Path

from abi_headers import check_header
from abi_library import check_library
from abi_tables import Results, table


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    subject = parser.add_mutually_exclusive_group(required=True)
    subject.add_argument("--headers", type=Path, metavar="DIR", help="the directory that holds rdma/")
    subject.add_argument("--library", type=Path, metavar="FILE", help="a libfabric.so.1")
    args = parser.parse_args()

    report: dict[str, tuple[Results, str]]
    if args.headers:
        report = {row["header"]: check_header(args.headers.resolve(), row) for row in table("headers.tsv")}
    else:
        report = {args.library.name: (check_library(args.library), "")}

    for place, (results, unusable) in report.items():
        failed = [claim for claim, holds in results.items() if not holds]
        for claim in [f"{unusable} ({len(failed)} facts)"] if unusable else failed:
            print(f"FAIL {place}: {claim}")
    verdicts = [holds for results, _ in report.values() for holds in results.values()]
    print(f"{sum(verdicts)} of {len(verdicts)} facts hold")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
