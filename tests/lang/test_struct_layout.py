"""A struct that a script declares, or takes from a header, is laid out as by the C compiler."""

from harness.process import run

MEMBERS = "char a; long b; short c:9; int d:30; int :0; char e; unsigned long f:40; short g;"
HEADER = f"""
#include <stdint.h>
#include <sys/epoll.h>
struct plain {{ {MEMBERS} }};
struct after {{ {MEMBERS} }} __attribute__((packed));
struct __attribute__((__unused__, __packed__, aligned(4))) before {{ {MEMBERS} }};
#pragma pack(push, 2)
struct by_two {{ {MEMBERS} }};
#pragma pack(push)
#pragma pack(1)
struct by_one {{ {MEMBERS} }};
#pragma pack(pop)
struct by_two_again {{ char a; long b __attribute__((aligned(8))); }};
#pragma pack(pop)
typedef long loose_t __attribute__((aligned(2)));
typedef unsigned wide_t __attribute__((__mode__(__DI__)));
typedef int four_t __attribute__((vector_size(16)));
enum __attribute__((packed)) small {{ FEW = 200 }};
enum both {{ LOW = -1, HIGH = 1U << 31 }};
struct one_member {{ char a; long b __attribute__((packed)); }};
struct leading {{ char a; __attribute__((aligned(4 * sizeof(long)))) char b; }};
struct as_type {{ char a; char b __attribute__((aligned(__alignof__(long)))); }} __attribute__((aligned));
struct loose {{ char a; loose_t b; }};
struct wide {{ char a; wide_t b; }};
struct four {{ char a; four_t b; }};
struct nested {{ char a; struct after b; enum small c; enum both d; }};
static inline int only_declared(void);
"""
WITH_BIT_FIELDS = ["plain", "after", "before", "by_two", "by_one"]
STRUCTS = [*WITH_BIT_FIELDS, "by_two_again", "one_member", "leading", "as_type", "loose", "wide", "four", "nested"]
NUMBERS = ["sizeof(struct epoll_event)", "offsetof(struct epoll_event, data)", "EPOLLET", "HIGH",
           "LOW", *(form.format(name) for name in STRUCTS
                    for form in ("sizeof(struct {})", "_Alignof(struct {})", "offsetof(struct {}, b)"))]


def test_sizes_offsets_and_bits(fathom, tmp_path):
    statements = [f'printf("{number} %ld\\n", (long)({number}));' for number in NUMBERS]
    statements += [f"pattern[{index}] = {index * 37 % 128};" for index in range(48)]
    statements += [f'printf("{name}.{member} %ld\\n", (long)((struct {name} *)pattern)->{member});'
                   for name in WITH_BIT_FIELDS for member in "cdefg"]
    body = "\n".join(statements)
    (tmp_path / "twin.c").write_text(f"#include <stddef.h>\n#include <stdio.h>\n{HEADER}"
                                     f"char pattern[48];\nint main() {{ {body} }}")
    run(["gcc", "-w", "twin.c"], cwd=tmp_path, check=True)
    (tmp_path / "twin.d").write_text(f"{HEADER}char pattern[48];\nBEGIN {{ {body} exit(0); }}")
    wanted = run([tmp_path / "a.out"], check=True).lines
    assert "sizeof(struct epoll_event) 12" in wanted
    assert fathom.run("-qCs", tmp_path / "twin.d", check=True).lines == wanted
