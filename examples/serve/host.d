/* A few figures of a whole machine, for fathom serve. */
#pragma D labels @execs program
#pragma D labels @disk_latency disk direction

proc:::exec-success
{
    @execs[execname] = count();
}

io:::start
{
    started[arg0] = timestamp;
}

/* In microseconds. */
io:::done
/started[arg0]/
{
    @disk_latency[args[1]->dev_name, args[0]->b_flags & B_READ ? "read" : "write"] =
        quantize((timestamp - started[arg0]) / 1000);
    started[arg0] = 0;
}

tcp:::retransmit
{
    @tcp_retransmits = count();
}
