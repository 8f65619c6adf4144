/* The numbers by which ELF files and cores name this processor, its relocations and its notes. */
#pragma once

#include <elf.h>

#define PROCESSOR_NAME "x86-64"
/* As in "is not a 64-bit x86 ELF file". */
#define ELF_MACHINE_NAME "64-bit x86"

enum {
    ELF_MACHINE = EM_X86_64,
    ELF_RELOCATION_RELATIVE = R_X86_64_RELATIVE,
    ELF_RELOCATION_IFUNC = R_X86_64_IRELATIVE,
    ELF_RELOCATION_64_BITS = R_X86_64_64,
    ELF_RELOCATION_32_BITS = R_X86_64_32,
    ELF_NOTE_VECTOR_REGISTERS = NT_X86_XSTATE,
};

/* The GNU property by which an object file says that it is fit for control-flow protection, and its value. */
#define ELF_PROPERTY_OF_PROTECTION GNU_PROPERTY_X86_FEATURE_1_AND
#define ELF_ALL_PROTECTIONS (GNU_PROPERTY_X86_FEATURE_1_IBT | GNU_PROPERTY_X86_FEATURE_1_SHSTK)

#define GLIBC_LOADER_SONAME "ld-linux-x86-64.so.2"
#define GLIBC_LOADER_PATH "/lib64/" GLIBC_LOADER_SONAME
#define MUSL_LOADER_PATH "/lib/ld-musl-x86_64.so.1"
