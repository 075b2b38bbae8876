"""Turns each fact about a header into a claim in words and the scrap of C that proves it.

A static proof holds if it compiles after STATIC_PRELUDE. A run-time proof defines `test@`, which must
return true; the runner replaces '@' with a number.
"""

import re
from collections.abc import Iterator

from abi_tables import Row, rows, table

STATIC_PRELUDE = """
#ifdef __cplusplus
#define MUST(...) static_assert(__VA_ARGS__, "");
#define IS(x, ...) __is_same(__typeof__(x), __VA_ARGS__)
#define IN_ENUM(x, e) IS(x, enum e)
#define C_LINKAGE(f) extern "C" __typeof__(f) f;
#define STATIC(f)
#else
#define MUST(...) _Static_assert(__VA_ARGS__, "");
#define IS(x, ...) __builtin_types_compatible_p(__typeof__(x), __VA_ARGS__)
#define IN_ENUM(x, e) 1
#define C_LINKAGE(f)
#define STATIC(f) static __typeof__(f) f;
#endif
"""
RUN_PRELUDE = """
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define WORD(x) ((uintptr_t)(x))
static uint64_t pool[20][32], slots[32];
static int hits, (*tests[256])(void);
int main(int argc, char **argv) {
    signal(SIGSEGV, _exit); /* a call through an empty slot */
    alarm(5);
    return !tests[atoi(argv[1])]();
}
"""


def static_facts(header: str) -> Iterator[tuple[str, str]]:
    for row in rows("constants.tsv", header):
        name, value, ctype, enum = row["name"], row["value"], row["type"], row["enum"]
        code = f"MUST(({name}) == {value} && IS(({name}) + 0, {ctype}))"
        if ctype == "string":  # C can only compare the text when running
            code = f"MUST(sizeof({name}) == sizeof({value}))"
        if enum != "-" and not enum.startswith("anon:"):
            code += f" MUST(IN_ENUM({name}, {enum}))"
            ctype = f"enum {enum}"
        code += f"\n#{'ifndef' if row['kind'] == 'macro' else 'ifdef'} {name}\n#error\n#endif"
        yield f"{row['kind']} {name} is {value} ({ctype})", code
    for row in rows("macros.tsv", header):
        name, example = row["name"], row["example"]
        claim = f"macro {name} is defined" + (f" and {example}" if example != "-" else "")
        condition = "1" if example == "-" else example
        yield claim, f"#if !defined({name}) || !({condition})\n#error\n#endif"
    for row in rows("typedefs.tsv", header):
        yield f"typedef {row['name']} is {row['type']}", f"MUST(IS({row['name']}, {row['type']}))"
    for row in rows("structs.tsv", header):
        struct, field, ctype, size = row["struct"], row["field"], row["type"], row["size"]
        if field == "(total)":
            yield f"{struct} has size {size}", f"MUST(sizeof({struct}) == {size})"
            continue
        member = f"(({struct} *)0)->{field}"
        code = f"MUST(__builtin_offsetof({struct}, {field}) == {row['offset']})"
        code += f" MUST(sizeof({member}) == {size})" if size != "0" else ""
        code += f" MUST(IS({member}, {ctype}))" if ctype != "union" else ""
        yield f"{struct}.{field} is at {row['offset']}, size {size}, type {ctype}", code
    for row in rows("calls.tsv", header):
        name, ctype = row["name"], f"{row['returns']} (*)({row['parameters']})"
        linkage = "C_LINKAGE" if row["kind"] == "export" else "STATIC"
        code = f"MUST(IS(&{name}, {ctype})) {linkage}({name})"
        yield f"{row['kind']} {name} has type {ctype}", code


def parameters(text: str) -> dict[str, str]:
    """Maps each parameter's name to its declaration."""
    parts = re.split(r", (?![^(]*\))", text)
    return {re.findall(r"\w+(?=\)\(|$)", part)[0]: part for part in parts}


def slot_type(target: str) -> str:
    ctype, *path = target.split(".")
    for field in path:
        key = ("struct " + ctype.removeprefix("struct ").rstrip(" *"), field)
        ctype = next(r["type"] for r in table("structs.tsv") if (r["struct"], r["field"]) == key)
    return ctype


def received(word: str, expected: str) -> str:
    """A C condition: the argument `word` matches one entry of the passes column."""
    if packed := re.fullmatch(r"&(\w+)\{(.*)\}", expected):
        pairs = (pair.split("=") for pair in packed[2].split())
        return " && ".join(f"((struct {packed[1]} *){word})->{f} == {v}" for f, v in pairs)
    if expected.startswith("&"):
        return f"*(__typeof__({expected})){word} == {expected[1:]}"
    if expected.startswith('"'):
        return f"!strcmp((char *){word}, {expected})"
    return word if expected == "local" else f"{word} == WORD({expected})"


def dispatch_test(call: Row, zero_flags: bool) -> str:
    """Calls into an object whose only filled slot is a stub that checks its arguments."""
    target = call["if_flags_0" if zero_flags else "target"]
    owner, *path, slot = target.split(".")
    returns, stub_parameters = slot_type(target)[:-1].split("(*)(", 1)
    own = parameters(call["parameters"])
    passes = list(own) if call["passes"] == "same" else call["passes"].split(", ")
    values = "".join(f"{own[p]} = (__typeof__({p}))WORD(pool[{i}]); " for i, p in enumerate(own))
    if zero_flags:
        values += "flags = 0; "
        passes.remove("flags")
    words = ", ".join(f"WORD({p})" for p in parameters(stub_parameters))
    match = " && ".join(received(f"got[{i}]", expected) for i, expected in enumerate(passes))
    ops = f"((struct {owner} *)pool[0])->{'.'.join(path)}"
    invoke = f"{call['name']}({', '.join(own)})"
    good = f"({invoke}, 1)" if call["returns"] == "void" else f"{invoke} == ({returns})-42"
    good += " && hits == 1"
    if call["guard"] == "size" and not zero_flags:
        good += f" && ({ops}->size = WORD(&{ops}->{slot}) - WORD({ops}), {invoke} == -FI_ENOSYS)"
        good += f" && ({ops}->size = sizeof *{ops}, {ops}->{slot} = 0, {invoke} == -FI_ENOSYS)"
    return (
        f"static {returns} stub@({stub_parameters}) {{ uintptr_t got[] = {{{words}}};"
        f" {{ {values} hits += {match} ? 1 : 2; }} return ({returns})-42; }}"
        f" static int test@(void) {{ {values} {ops} = (void *)slots; {ops}->size = sizeof *{ops};"
        f" {ops}->{slot} = stub@; return {good}; }}"
    )


def runtime_facts(header: str) -> Iterator[tuple[str, str]]:
    check = "static int test@(void) {{ return {}; }}".format
    for row in rows("constants.tsv", header):
        if row["type"] == "string":
            name, value = row["name"], row["value"]
            yield f"{name} reads {value}", check(f"!strcmp({name}, {value})")
    for row in rows("calls.tsv", header):
        if row["example"] != "-":
            yield row["example"], check(row["example"])
        if "." in row["target"]:
            claim = "{name} calls {target} (passes: {passes}; guard: {guard})".format(**row)
            yield claim, dispatch_test(row, False)
        if row["if_flags_0"] != "-":
            yield f"{row['name']} with flags 0 calls {row['if_flags_0']}", dispatch_test(row, True)
