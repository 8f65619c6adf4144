"""Draws small C programs, with one statement on each line, and knows which variables each line may read.

Built with -DCOUNTING, a program prints how often it called each function.
"""

import random
from dataclasses import dataclass, field

INTEGERS = ["int", "int", "long", "unsigned", "short", "unsigned char", "unsigned long"]
FLOATS = ["double", "float"]
STRUCTS = {"struct pair": {"low": "int", "high": "long"},
           "struct mixed": {"weight": "double", "count": "int"},
           "struct wide": {"first": "long", "second": "short", "third": "long"}}
LINKAGES = ["__attribute__((noinline))", "static __attribute__((noinline))", "static inline", "static",
            "static inline __attribute__((always_inline))"]

PROLOGUE = """\
#include <stdio.h>
struct pair { int low; long high; };
struct mixed { double weight; int count; };
struct wide { long first; short second; long third; };
volatile long sink, source = 3;
long calls[32];
#ifdef COUNTING
#define ENTER(index) calls[index]++;
#else
#define ENTER(index)
#endif
__attribute__((noinline)) void use(long value) { sink += value; __asm__ volatile("" ::: "rdi", "rsi", "rdx", "rcx"); }
__attribute__((noinline)) void change(int *value) { *value += (int)source; }"""


@dataclass
class Function:
    name: str
    result: str
    parameters: list[tuple[str, str]]


@dataclass
class Program:
    lines: list[str] = field(default_factory=PROLOGUE.splitlines)
    functions: list[Function] = field(default_factory=list)
    # By line: its function, and the scalars that have been given a value by then, with their types.
    readable: dict[int, tuple[str, dict[str, str]]] = field(default_factory=dict)

    @property
    def text(self):
        return "\n".join(self.lines) + "\n"


def scalars_of(variables):
    found = {}
    for name, kind in variables.items():
        found.update({f"{name}.{member}": its for member, its in STRUCTS[kind].items()}
                     if kind in STRUCTS else {name: kind})
    return found


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.program = Program()
        self.names = 0
        self.function = None

    def new_name(self):
        self.names += 1
        return f"v{self.names}"

    def any_type(self):
        return self.random.choice(INTEGERS + FLOATS + [*STRUCTS])

    def term(self, variables):
        names = [*scalars_of(variables)]
        return self.random.choice(names) if names and self.random.random() < 0.85 else str(self.random.randint(1, 90))

    def integer(self, variables):
        first, second = (f"(long){self.term(variables)}" for _ in range(2))
        return self.random.choice([first, f"{first} + {second}", f"{first} - {self.random.randint(1, 500)}",
                                   f"{first} % 1000 * {self.random.randint(2, 9)}", f"({first} ^ {second}) & 1023",
                                   f"{first} / 3", f"source + {first}", str(self.random.randint(-50, 50))])

    def value(self, kind, variables):
        if kind in STRUCTS:
            return f"({kind}){{{', '.join(self.value(its, variables) for its in STRUCTS[kind].values())}}}"
        if kind in FLOATS:
            return f"({self.integer(variables)}) % 999 * 0.25"
        return f"({self.integer(variables)}) " + ("% 30000" if kind != "unsigned long" else "& 65535")

    def call(self, variables):
        callee = self.random.choice(self.program.functions)
        arguments = [self.random.choice([name for name in variables
                                         if variables[name] == kind] + [self.value(kind, variables)])
                     for _, kind in callee.parameters]
        return callee.result, f"{callee.name}({', '.join(arguments)})"

    def add(self, depth, text, variables=None):
        self.program.lines.append("    " * depth + text)
        if variables is not None:
            self.program.readable[len(self.program.lines)] = (self.function, scalars_of(variables))

    def declare(self, depth, kind, value, variables):
        name = self.new_name()
        self.add(depth, f"{kind} {name} = {value};", variables)
        variables[name] = kind

    def statement(self, depth, variables):
        choice = self.random.random()
        own = [name for name, kind in variables.items() if name.startswith("v")]
        if choice < 0.25:
            kind = self.any_type()
            self.declare(depth, kind, self.value(kind, variables), variables)
        elif choice < 0.45 and self.program.functions:
            self.declare(depth, *self.call(variables), variables)
        elif choice < 0.55 and own:
            name = self.random.choice(own)
            self.add(depth, f"change(&{name});"
                     if variables[name] == "int" else f"{name} = {self.value(variables[name], variables)};",
                     variables)
        elif choice < 0.67 and depth < 3:
            self.add(depth, f"if (({self.integer(variables)}) & 1) {{", variables)
            self.block(depth + 1, dict(variables), 2)
            self.add(depth, "}")
        elif choice < 0.75 and depth < 2:
            name = "i" + self.new_name()
            self.add(depth, f"for (int {name} = 0; {name} < {self.random.choice(['source', '2'])}; {name}++) {{",
                     variables)
            self.block(depth + 1, {**variables, name: "int"}, 2)
            self.add(depth, "}")
        else:
            self.add(depth, self.random.choice(["use({});", "sink = {};"]).format(self.integer(variables)), variables)

    def block(self, depth, variables, count):
        for _ in range(self.random.randint(1, count)):
            self.statement(depth, variables)
        self.add(depth, f"sink += {self.integer(variables)};", variables)

    def define(self, index):
        parameters = [(self.new_name(), self.any_type()) for _ in range(self.random.choice([1, 2, 2, 3, 4, 8]))]
        function = Function(f"f{index}", self.any_type(), parameters)
        self.function = function.name
        self.add(0, f"{self.random.choice(LINKAGES)} {function.result} {function.name}"
                    f"({', '.join(f'{kind} {name}' for name, kind in parameters)})")
        self.add(0, f"{{ ENTER({index})")
        variables = dict(parameters)
        self.block(1, variables, 5)
        self.add(1, f"return {self.value(function.result, variables)};", variables)
        self.add(0, "}")
        self.program.functions.append(function)

    def draw(self):
        for index in range(5):
            self.define(index)
        self.function = "main"
        self.add(0, "int main(void)")
        self.add(0, "{")
        self.add(1, "for (int round = 0; round < source; round++) {")
        variables = {"round": "int"}
        for _ in range(4):
            self.declare(2, *self.call(variables), variables)
        self.add(2, f"sink += {self.integer(variables)};", variables)
        self.add(1, "}")
        self.program.lines += ["#ifdef COUNTING", "    for (int index = 0; index < 5; index++)",
                               '        printf("f%d %ld\\n", index, calls[index]);', "#endif", "}"]
        return self.program


def generate(seed):
    return Generator(seed).draw()
