uint64_t began;
inline int64_t time_ms = (timestamp - began) / 1000000;

BEGIN
{
    began = timestamp;
}
