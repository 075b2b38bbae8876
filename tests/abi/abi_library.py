"""Checks what the shared library shows to the dynamic loader."""

import os
import re
import subprocess
from pathlib import Path

from abi_tables import Results, table

SONAME = "libfabric.so.1"
C_RUNTIME = re.compile(r"(libc|libm|libdl|librt|libpthread|ld-linux[\w-]*)\.so\.\d+")
DEFINED_SYMBOL = re.compile(r"^ *\d+: \w+ +\w+ \w+ +(?:GLOBAL|WEAK|UNIQUE) +\w+ +\d+ (\S+)$", re.M)


def check_library(library: Path) -> Results:
    command = ["readelf", "--wide", "--dynamic", "--dyn-syms", str(library)]
    text = subprocess.check_output(command, text=True, env={**os.environ, "LC_ALL": "C"})
    exported = set(DEFINED_SYMBOL.findall(text))
    promised = {
        row["symbol"] + ("@@" if row["binding"] == "default" else "@") + row["version"]
        for row in table("symbols.tsv")
    }
    foreign = [name for name in re.findall(r"\(NEEDED\).*\[(.*)\]", text) if not C_RUNTIME.fullmatch(name)]
    return {
        f"its soname is {SONAME}": f"soname: [{SONAME}]" in text,
        **{f"exports {symbol}": symbol in exported for symbol in sorted(promised)},
        f"exports nothing else, such as {sorted(exported - promised)[:10]}": exported <= promised,
        f"needs only the C runtime, and not {foreign}": not foreign,
        "stays mapped after dlclose": re.search(r"\(FLAGS_1\).*NODELETE", text) is not None,
    }
