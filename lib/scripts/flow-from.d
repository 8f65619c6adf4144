/* A thread is followed while self->open is above 0. A function that both begins and ends this may call itself. */
pid$target:${FROM}:entry
/self->open == 0 || ${NESTS}/
{
    trace(++self->open);
}

