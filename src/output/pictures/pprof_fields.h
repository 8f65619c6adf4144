/* The numbers of the fields in the messages of pprof's format, which is one protocol buffer, gzipped. */
#pragma once

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME = 9,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_COMMENT,
};
enum { VALUE_TYPE_NAME = 1, VALUE_TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_NUMBER = 3 };
enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_END,
    MAPPING_OFFSET,
    MAPPING_FILE,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINED,
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4, FUNCTION_FIRST_LINE };

enum { WIRE_VARINT, WIRE_EIGHT_BYTES, WIRE_NESTED, WIRE_FOUR_BYTES = 5, WIRE_TYPE_BITS = 3 };

/* A comment that says what a profile lacks: a number follows, and then the second of these. */
#define PPROF_LOSSES_BEFORE "incomplete: "
#define PPROF_LOSSES_AFTER " drops and errors"
