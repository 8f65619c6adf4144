/* The offsets in struct continuation_frame and struct call_step, for continuation_stub.S. */
#pragma once

#define FRAME_STEP 0
#define FRAME_PASSED_ERROR 8
#define FRAME_ARGUMENTS 16
#define FRAME_RSP 80
#define FRAME_RIP 88
#define FRAME_FLAGS 96

#define STEP_EXPECTED 56
#define STEP_DONE 64
#define STEP_IF_ZERO 72
#define STEP_SIZE 80
