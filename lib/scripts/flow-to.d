pid$target:${TO}:return
/self->open/
{
    trace(--self->open);
}
