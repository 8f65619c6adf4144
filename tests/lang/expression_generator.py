"""Makes up statements from a seed, each both in D and in C, that must print the same.

Nothing that C leaves undefined is made: shifts stay in range, no divisor is 0 or -1, and a statement changes one
variable at most, which it reads nowhere else after the change.
"""

import random
from collections import namedtuple

Text = namedtuple("Text", "d c")

TYPES = ["char", "signed char", "unsigned char", "short", "unsigned short", "int", "unsigned int", "long",
         "unsigned long", "long long", "unsigned long long", "int8_t", "uint16_t", "int32_t", "uint64_t", "_Bool"]
BIT_FIELDS = ["int b0:1", "unsigned b1:5", "int b2:13", "unsigned b3:31", "unsigned char b4:3", "short b5:9",
              "unsigned b6:32"]
EDGES = [0, 1, 2, 7, 127, 128, 255, 256, 32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**63 - 1]
ARITHMETIC = ["+", "-", "*", "&", "|", "^", "/", "%", "<<", ">>"]
COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]
MEMBERS = " ".join(f"{name} m{index};" for index, name in enumerate(TYPES))
RECORD = f"struct record {{ {MEMBERS} {'; '.join(BIT_FIELDS)}; short row[4]; }};"


def form(template, *parts, c=None):
    """Fills in a template, or one for each language."""
    return Text(*(pattern.format(*(part[side] if isinstance(part, Text) else part for part in parts))
                  for side, pattern in enumerate([template, c or template])))


def declare(names):
    """Each (type, name) as a global, a self-> and a this-> variable, and an associative array with the prefix k."""
    plain = " ".join(f"{kind} {name};" for kind, name in names)
    scoped = " ".join(f"self {kind} {name}; this {kind} {name}; {kind} k{name}[int];" for kind, name in names)
    arrays = " ".join(f"{kind} k{name}[4];" for kind, name in names)
    return Text(f"{plain} {scoped}", f"{plain} {arrays} struct {{ {plain} }} self[1], this[1];")


class Integers:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        # A variable of type int holds 64 bits in D.
        names = [("int32_t" if kind == "int" else kind, f"v{index}") for index, kind in enumerate(TYPES)]
        names += [("struct record", "r")]
        self.declarations = form("{} {} struct record pointed[1], *p;", RECORD, declare(names))
        members = [f"m{index}" for index in range(len(TYPES))] + [f"b{index}" for index in range(len(BIT_FIELDS))]
        self.places = [f"{scope}v{index}" for scope in ("", "self->", "this->") for index in range(len(TYPES))]
        self.places += [f"kv{index}[1]" for index in range(len(TYPES))]
        self.places += [record + member for record in ("r.", "self->r.", "this->r.", "kr[2].", "p->")
                        for member in [*self.random.sample(members, 8), "row[3]"]]

    def start(self):
        return [form("p = &pointed[0];"), *(form("{} = {};", place, self.constant()) for place in self.places)]

    def constant(self):
        value = self.pick([self.pick(EDGES), self.random.getrandbits(self.pick([4, 16, 32, 63]))])
        digits = self.pick([str(value), hex(value), f"0{value:o}"])
        return f"({self.pick(['', '', '-', '~'])}{digits}{self.pick(['', '', 'U', 'L', 'UL', 'LL', 'ULL'])})"

    def place(self, depth):
        if depth > 0 and self.random.random() < 0.1:
            array = self.pick(["r.row", "self->r.row", "p->row", f"kv{self.random.randrange(len(TYPES))}"])
            return form("{}[{} & 3]", array, self.value(depth - 1))
        return self.pick(self.places)

    def right_operand(self, operator, depth):
        value = self.value(depth)
        if operator in ("<<", ">>"):
            return form("({} & 31)", value)
        if operator in ("/", "%"):
            return form(self.pick(["({} & ~2 | 1)", "(({} & 15) + 1)", "(-2 - ({} & 15))"]), value)
        return value

    def value(self, depth):
        if depth <= 0:
            return self.constant() if self.random.random() < 0.2 else self.place(0)
        kind = self.random.randrange(14)
        first = self.value(self.random.randrange(depth))
        if kind < 6:
            operator = self.pick(ARITHMETIC)
            if operator == "*":  # A product of constants that overflows is undefined in C, and widened in D.
                first = form("({} ^ {})", first, self.place(0))
            return form("({} {} {})", first, operator, self.right_operand(operator, depth - 1))
        second = self.value(depth - 1)
        if kind < 8:
            return form("({} {} {})", first, self.pick([*COMPARISONS, "&&", "||"]), second)
        return [form("({} ^^ {})", first, second, c="(!{} != !{})"),
                form("({} ? {} : {})", first, second, self.place(depth)),
                form("({}{})", self.pick("-~!+"), second),
                form("(({}){})", self.pick(TYPES), second),
                form("(({}){} {} ({} & 63))", self.pick(["long", "uint64_t"]), first, self.pick(["<<", ">>"]), second),
                form("({} + {})", self.place(depth), second)][kind - 8]

    def spilling(self):
        """Every left operand is held while the rest is worked out."""
        text = self.value(1)
        for _ in range(12):
            text = form("({} {} {})", self.value(1), self.pick("+-^"), text)
        return text

    def unbracketed(self):
        words = [self.place(0)]
        for _ in range(6):
            words += [self.pick([*ARITHMETIC[:6], *COMPARISONS, "&&", "||"]), self.place(0)]
        return " ".join(words)

    def change(self, place):
        operator = self.pick([*ARITHMETIC, "", "", "step"])
        if operator == "step":
            return form(self.pick(["({}++)", "({}--)", "(++{})", "(--{})"]), place)
        return form("({} {}= {})", place, operator, self.right_operand(operator, 2))

    def statement(self):
        kind = self.random.randrange(8)
        if kind < 3:
            place = self.place(0)
            change = self.change(place)
            if kind == 0:
                change = form(self.pick(["({} && {})", "({} || {})", "({} ? {} : 5)"]), self.value(1), change)
            return form('printf("%lld ", (long long){}); printf("%lld\\n", (long long){});', change, place)
        value = self.spilling() if kind == 3 else self.unbracketed() if kind == 4 else self.value(4)
        return form('printf("%lld %d\\n", (long long)({0}), (int)sizeof(+({0})));', value)


class Strings:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        record = "struct record { int before; string text; };"
        self.declarations = form("{} {}", form("{}", record, c="typedef const char *string; {}"),
                                 declare([("string", "s"), ("string", "t"), ("struct record", "r")]))
        self.places = [scope + name for scope in ("", "self->", "this->") for name in ("s", "t", "r.text")]
        self.places += ["ks[0]", "ks[1]", "kr[1].text"]

    def start(self):
        return [self.assign(place, self.constant()) for place in self.places]

    def assign(self, place, value):
        """A member's strsize bytes include its NUL."""
        return form("{} = {};", place, value, c="{} = strndup({}, STRSIZE - 1);" if "." in place else None)

    def constant(self):
        pieces = self.random.choices(["a", "ab", "B", "/", "/", ".", " ", "7", "z{", "@", "\\303\\251"],
                                     k=self.pick([0, 1, 1, 2, 4, 8, 20]))
        return form("{}", f'"{"".join(pieces)}"', c="cut({})")

    def call(self, name, *arguments):
        template = f"{name}({', '.join(['{}'] * len(arguments))})"
        return form(template, *arguments, c=f"d_{template}")

    def small(self):
        return self.random.randint(-12, 12)

    def string(self, depth):
        if depth <= 0:
            return self.constant() if self.random.random() < 0.4 else self.pick(self.places)
        text = self.string(depth - 1)
        kind = self.random.randrange(9)
        if kind < 2:
            return self.call("strjoin", text, self.string(depth - 1))
        if kind == 2:
            return self.call("substr", text, self.small(), self.small())
        if kind == 3:
            return self.call(self.pick(["toupper", "tolower", "basename", "dirname"]), text)
        if kind == 4:
            return self.call("lltostr", self.number(depth - 1))
        if kind == 5:
            return form("({} ? {} : {})", self.number(depth - 1), text, self.string(0))
        found = (self.call(self.pick(["strchr", "strrchr"]), text, self.pick(["'a'", "'/'", "'B'", "0303"]))
                 if kind == 6 else self.call("strstr" if kind == 7 else "strtok", text, self.constant()))
        return form('({0} == NULL ? "-" : {0})', found, c="or_dash({0})")

    def number(self, depth):
        text = self.string(depth)
        kind = self.random.randrange(4)
        if kind == 0:
            return self.call("strlen", text)
        if kind == 1:
            wanted = form("{}", self.pick(['"a"', '"ab"', '"/"', '"//"', '"aab"']))
            return self.call(self.pick(["index", "rindex"]), text, wanted, self.small())
        return form("({0} {1} {2})", text, self.pick(COMPARISONS), self.string(0), c="(strcmp({0}, {2}) {1} 0)")

    def statement(self):
        kind = self.random.randrange(3)
        if kind == 0:
            place = self.pick(self.places)
            return form('{} printf("[%s]\\n", {});', self.assign(place, self.string(2)), place)
        if kind == 1:
            return form('printf("[%s] [%s]\\n", {}, {});', self.string(3), self.string(1))
        return form('printf("%lld\\n", (long long){});', self.number(2))
