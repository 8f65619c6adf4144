/* Single objects in the Java heap. With a collector whose references are not plain, there are none. */
#pragma once

#include "managed/jvm/classes.h"

static inline uint64_t jvm_reference_size(const struct jvm_layout *layout)
{
    return layout->has_narrow_references ? sizeof(uint32_t) : sizeof(uint64_t);
}

/* The address that a reference in the heap stands for. */
static inline uint64_t jvm_widen(const struct jvm_layout *layout, uint64_t stored)
{
    return layout->has_narrow_references && stored ? layout->reference_base + (stored << layout->reference_shift)
                                                   : stored;
}

/* Where an object has the word that jvm_class_in_header() takes. */
static inline uint64_t jvm_class_offset(const struct jvm_layout *layout)
{
    return layout->has_compact_headers ? 0 : sizeof(uint64_t);
}

static inline uint64_t jvm_class_in_header(const struct jvm_layout *layout, uint64_t word)
{
    if (!layout->has_narrow_classes)
        return word;
    uint64_t narrow = layout->has_compact_headers ? word >> layout->mark_class_shift : (uint32_t)word;
    return narrow ? layout->class_base + (narrow << layout->class_shift) : 0;
}

/* An array's length follows it. */
static inline uint64_t jvm_header_size(const struct jvm_layout *layout)
{
    return layout->has_compact_headers ? 8 : layout->has_narrow_classes ? 12 : 16;
}

/* These three take the shape of an array's class. */
static inline uint64_t jvm_items_offset(int32_t shape)
{
    return (uint32_t)shape >> 16 & UINT8_MAX;
}

static inline uint64_t jvm_item_size(int32_t shape)
{
    return 1 << (shape & 3);
}

static inline bool jvm_has_reference_items(int32_t shape)
{
    return (uint32_t)shape >> 30 == 2;
}

static inline bool jvm_field_is_reference(const struct jvm_field *field)
{
    return *field->signature == 'L' || *field->signature == '[';
}

uint64_t jvm_field_size(const struct jvm_layout *layout, const struct jvm_field *field);

/* The object that the VM's own handle at `address` holds. */
uint64_t jvm_handle(struct jvm *jvm, uint64_t address);
/* The object that the reference at `address` leads to. */
uint64_t jvm_reference(struct jvm *jvm, uint64_t address);
struct jvm_class *jvm_class_of(struct jvm *jvm, uint64_t object);
/* The class that a java.lang.Class stands for. */
struct jvm_class *jvm_class_of_mirror(struct jvm *jvm, uint64_t mirror);
/* The value of a field: an object, or the bits of a number. */
uint64_t jvm_get(struct jvm *jvm, uint64_t object, const char *name);

uint64_t jvm_length(struct jvm *jvm, uint64_t array);
/* As jvm_get(). */
uint64_t jvm_item(struct jvm *jvm, uint64_t array, uint64_t index);
/* A String in UTF-8, cut short after `limit` characters. */
const char *jvm_string(struct jvm *jvm, uint64_t object, size_t limit);
