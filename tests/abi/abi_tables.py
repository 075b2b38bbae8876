"""Reads the tables in facts/, whose first lines name their columns."""

from functools import cache
from pathlib import Path

Row = dict[str, str]
Results = dict[str, bool]  # claim -> whether it holds


@cache
def table(name: str) -> list[Row]:
    head, *lines = (Path(__file__).resolve().parent / "facts" / name).read_text().splitlines()
    return [dict(zip(head.split("\t"), line.split("\t"), strict=True)) for line in lines]


def rows(name: str, header: str) -> list[Row]:
    return [row for row in table(name) if row["header"] == header]
