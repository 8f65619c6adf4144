/*
 * Every call that Apache and its libraries make for a connection.
 *
 *     fathom -s apache-flow.d -p PID
 */

#pragma D option flowindent

pid$target::ap_run_create_connection:entry
{
    self->following = 1;
}

pid$target:::entry,
pid$target:::return
/self->following/
{
}

pid$target::ap_run_process_connection:return
{
    self->following = 0;
}
