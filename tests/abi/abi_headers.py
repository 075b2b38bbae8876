"""Compiles and runs the proofs of one header, with only that header included."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from abi_proofs import RUN_PRELUDE, STATIC_PRELUDE, runtime_facts, static_facts
from abi_tables import Results, Row, table

Facts = dict[str, str]  # claim -> the C that proves it

C = [*shlex.split(os.environ.get("CC", "cc")), "-xc", "-std=gnu99", "-w"]
CXX = [*shlex.split(os.environ.get("CXX", "c++")), "-xc++", "-std=gnu++11", "-w"]


def run(command: list[str], source: str = "") -> subprocess.CompletedProcess[str]:
    env = {**os.environ, "LC_ALL": "C"}
    return subprocess.run(command, input=source, capture_output=True, text=True, env=env)


def compiling(command: list[str], prelude: str, facts: Facts) -> list[str]:
    """Drops the facts that draw errors until the rest compile; '@' becomes a fact's index."""
    left = dict(enumerate(facts))
    while left:
        body = (f'#line 1 "fact{i}"\n{facts[c].replace("@", str(i))}\n' for i, c in left.items())
        done = run([*command, "-"], prelude + "".join(body))
        if done.returncode == 0:
            break
        blamed = re.findall(r"^fact(\d+):\d+:\d+: (?:error|note: in expansion)", done.stderr, re.M)
        blamed += re.findall(r"in function `test(\d+)'", done.stderr)  # the linker's wording
        if not blamed:
            print(done.stderr, end="", file=sys.stderr)
            return []
        left = {i: claim for i, claim in left.items() if str(i) not in blamed}
    return list(left.values())


def check_header(root: Path, row: Row) -> tuple[Results, str]:
    """Returns the results, and the reason if the header could not be used at all."""
    header = row["header"]
    include = f"#include <rdma/{header}>\n"
    flags = [f"-I{root}"]
    static, runtime = dict(static_facts(header)), dict(runtime_facts(header))
    alone = {"compiles alone as C99": C, "compiles alone as C++": CXX}
    includes = {f"includes <{name}>": name for name in row["includes"].split()}
    results = dict.fromkeys([*alone, *includes, *static, *runtime], False)
    if not (root / "rdma" / header).is_file():
        return results, "missing"

    public = tuple(f"/rdma/{other['header']}" for other in table("headers.tsv"))
    for claim, compiler in alone.items():
        done = run([*compiler, *flags, "-fsyntax-only", "-H", "-"], include)
        used = re.findall(r"^\.+ (.*)", done.stderr, re.M)
        if stray := [p for p in used if p.endswith(public) and not p.startswith(f"{root}/rdma/")]:
            return results, f"uses {stray[0]} from outside the include directory"
        if done.returncode:
            error = next((x for x in done.stderr.splitlines() if "error:" in x), done.stderr)
            return results, f"'{claim}' fails: {error}"
        results[claim] = True
    used = [os.path.normpath(p) for p in run([*C, *flags, "-M", "-"], include).stdout.split()]
    results |= {claim: any(p.endswith(f"/{h}") for p in used) for claim, h in includes.items()}

    for compiler in (C, CXX):
        good = compiling([*compiler, *flags, "-fsyntax-only"], include + STATIC_PRELUDE, static)
        static = {claim: static[claim] for claim in good}
    results |= dict.fromkeys(static, True)

    register = " __attribute__((constructor)) static void add@(void) { tests[@] = test@; }"
    tests = {claim: code + register for claim, code in runtime.items()}
    with tempfile.TemporaryDirectory() as scratch:
        program = f"{scratch}/tests"
        for claim in compiling([*C, *flags, "-o", program], include + RUN_PRELUDE, tests):
            results[claim] = run([program, str(list(tests).index(claim))]).returncode == 0
    return results, ""
