/* The layout of each version of CPython. */
#pragma once

#include "probe/python_layout.h"

/* What probes need not know, and so probe/python_layout.h lacks. These are the same in every version that has them. */
enum {
    PYTHON_TYPE_ITEM_SIZE = 40,
    PYTHON_TYPE_WEAK_LIST_OFFSET = 208,
    PYTHON_TYPE_MEMBERS = 240,
    PYTHON_TYPE_BASE = 256,
    PYTHON_TYPE_DICTIONARY = 264,
    PYTHON_TYPE_DICTIONARY_OFFSET = 288,
    PYTHON_TYPE_BASES = 336,
    PYTHON_TYPE_ORDER = 344,
    PYTHON_TYPE_SUBCLASSES = 360,
    PYTHON_TYPE_NAME_BEFORE_KEYS = 24, /* then its slots and its full name; its module follows the keys */
    PYTHON_MEMBER_KIND = 8,
    PYTHON_MEMBER_OFFSET = 16,
    PYTHON_MEMBER_BYTES = 40,
    PYTHON_DICTIONARY_BEFORE = 24,
    PYTHON_VALUES_BEFORE_IN_3_11 = 32,
    PYTHON_LINKS_BEFORE = 16, /* the collector's next and previous */
    PYTHON_LINK_FLAGS = 3,
    PYTHON_VALUES_ARE_EMBEDDED = 2,
    PYTHON_VALUES_ARE_VALID = 3,
    PYTHON_KEYS_SIZE_BITS = 8,
    PYTHON_KEYS_USABLE = 16,
    PYTHON_LIST_ITEMS = 24,
    PYTHON_LIST_CAPACITY = 32,
    PYTHON_SET_USED = 24,
    PYTHON_SET_MASK = 32,
    PYTHON_SET_TABLE = 40,
    PYTHON_SET_SMALL_TABLE = 64,
    PYTHON_BYTE_ARRAY_CAPACITY = 24,
    PYTHON_DIGITS = 24,
    PYTHON_MODULE_DICTIONARY = 16,
    PYTHON_MODULE_NAME = 48,
    PYTHON_WEAK_CALLBACK = 24,
    PYTHON_FUNCTION_NAME = 40,
    PYTHON_CODE_LOCAL_NAMES = 96,
    PYTHON_FRAME_OBJECT_FRAME = 24,
    PYTHON_FRAME_OBJECT_REFERENCES_END = 40,
    PYTHON_FRAME_TOP = 64, /* a count of values; from 3.14 the address past the last */
    PYTHON_OWNED_BY_FRAME_OBJECT = 2,
    PYTHON_FRAME_CLEARED = 4,
    PYTHON_GENERATOR_STATE_BEFORE_FRAME = 5,
    PYTHON_GENERATIONS = 24,
    PYTHON_GENERATION_BYTES = 24,
    PYTHON_GENERATION_COUNT = 3,
    PYTHON_FROZEN_BEFORE_COLLECTING = 96,
};

/* Flags of a type. */
enum {
    PYTHON_HAS_INLINE_VALUES = 1 << 2,
    PYTHON_HAS_MANAGED_WEAK_LIST = 1 << 3,
    PYTHON_HAS_MANAGED_DICTIONARY = 1 << 4,
    PYTHON_IS_IMMUTABLE = 1 << 8,
    PYTHON_IS_ON_HEAP = 1 << 9,
    PYTHON_IS_READY = 1 << 12,
    PYTHON_IS_COLLECTED = 1 << 14,
    PYTHON_IS_METATYPE_BIT = 31,
};

struct python_heap_layout {
    uint16_t collector, collecting; /* in an interpreter, and in that. From 3.13: where the runtime tells those. */
    uint16_t finalizing;            /* in the runtime; from 3.13, likewise */
    uint16_t generator_frame;
    uint16_t frame_function, frame_locals, frame_object;
};

const struct python_heap_layout *python_heap_layout_of(const struct python_layout *layout);

/* NULL for a version that is not known. */
const struct python_layout *python_layout_of(unsigned major, unsigned minor);
