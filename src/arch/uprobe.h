/* Which instructions the kernel's uprobes can serve. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Why a uprobe cannot go on this instruction, or NULL. Finding out by trial costs a grace period for each failure. */
const char *uprobe_obstacle(const uint8_t *code, size_t length);
