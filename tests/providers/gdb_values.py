"""Run by gdb. Stops at each address of the file WANTED, and writes what its variables hold there to the file FOUND."""

import functools
import json
import os
import re

import gdb

# A compiler may drop the store to a variable that is never read. What its memory then holds differs between runs.
UNSET = b"\xa5"


def is_unset(address, size):
    return bytes(gdb.selected_inferior().read_memory(address, size)).count(UNSET) == size


def blocks_of(function, pc):
    """Those around the instruction that belong to the innermost copy of the function."""
    block, inner = gdb.block_for_pc(pc), []
    while block and not block.is_static:
        inner.append(block)
        if block.function:
            if block.function.name == function:
                return inner
            inner = []
        block = block.superblock
    return []


@functools.cache
def described_bytes(name, pc):
    """How far a location in pieces reaches, or None. gdb shows zeroes for what lies beyond, which is not reading it."""
    scope = gdb.execute(f"info scope *{pc}", to_string=True)
    text = "".join(re.findall(rf"^Symbol {name} is (.*?)(?=^Symbol |\Z)", scope, re.S | re.M)[:1])
    for start, end, location in re.findall(r"Range (0x\w+)-(0x\w+):(.*?)(?=Range 0x|\Z)", text, re.S):
        if int(start, 16) <= pc < int(end, 16):
            text = location
    return sum(map(int, re.findall(r"(\d+)-byte piece", text))) or None


def read(blocks, path, pc):
    name, _, member = path.partition(".")
    for symbol in (symbol for block in blocks for symbol in block if symbol.name == name):
        try:
            value = symbol.value(gdb.newest_frame())
            start = value.type[member].bitpos // 8 if member else 0
            value = value[member] if member else value
            if start + value.type.sizeof > (described_bytes(name, pc) or 1 << 32):
                return None
            size = value.type.sizeof
            if value.address and size > 1 and is_unset(value.address, size):
                return None
            return float(value) if value.type.strip_typedefs().code == gdb.TYPE_CODE_FLT else int(value)
        except gdb.error:
            return None
    return None


class Call(gdb.Breakpoint):
    def stop(self):
        gdb.selected_inferior().write_memory(int(gdb.parse_and_eval("(long)$sp")) - 1024, UNSET * 1024)
        return False


class Stop(gdb.Breakpoint):
    def __init__(self, address, places):
        super().__init__(f"*{address + bias}", internal=True)
        self.address, self.places = address, places

    def stop(self):
        for line, function, paths in self.places:
            blocks = blocks_of(function, self.address + bias)
            found.append([line, self.address, {path: read(blocks, path, self.address + bias) for path in paths}])
        return False


with open(os.environ["WANTED"]) as file:
    wanted = json.load(file)
found = []
unloaded = int(gdb.parse_and_eval("(long)&main"))
gdb.execute("starti")
bias = int(gdb.parse_and_eval("(long)&main")) - unloaded
calls = [Call(f"*{address + bias}", internal=True) for address in wanted["functions"]]
stops = [Stop(int(address), places) for address, places in wanted["lines"].items()]
gdb.execute("continue")
with open(os.environ["FOUND"], "w") as file:
    json.dump(found, file)
