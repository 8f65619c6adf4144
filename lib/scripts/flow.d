/* Every record bears its time, thread and stack pointer, so there is nothing more to trace. */
#pragma D option quiet
#pragma D option unnamed
#pragma D option inlined=called
/* A pattern of --only is tried both as a module and as a function, and under -Z may be in neither yet. Only Go
 * programs have the functions by which --from follows a goroutine. */
#pragma D option zdefs=${MAY_MISS}

${FUNCTIONS}
/${FOLLOWED}/
{
}

