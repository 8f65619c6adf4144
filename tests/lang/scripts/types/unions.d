union view { uint32_t whole; uint16_t halves[2]; uint8_t bytes[4]; } view;

BEGIN
{
    view.whole = 0xa1b2c3d4;
    printf("%x %x %d\n", view.halves[1], view.bytes[0], sizeof(union view));
    exit(0);
}
