/* What fuzz_buffers.c reads the records of: every kind of field and aggregation, and each action that stays in the
 * tracer. */
enum rig { SLOOP = 1, KETCH };
struct boat {
    enum rig rig;
    int draught : 4;
    _Bool afloat;
    char name[6];
    union { double depth; float speed; } log;
    struct boat *next;
    short sails[2][2];
};
struct boat boat;
wchar_t wide[3];

BEGIN { }
BEGIN { trace(-1); trace("text"); trace(boat); trace(boat.name); }
BEGIN { printf("%d %*s %.*x %c %S %Y %a %A %ws\n", 1, 9, "a", 3, 4, 'c', "\t", 5, 6, 7, wide); }
BEGIN { this->p = (struct boat *)alloca(64); print(this->p); tracemem(this->p, 24); tracemem(this->p, 24, 3); }
BEGIN { ustack(3); usym(1); umod(2); uaddr(3); sym(4); mod(5); }
BEGIN { setopt("aggsortpos", "1"); setopt("aggzoom"); }
BEGIN { trace(1 / (pid - pid)); }
BEGIN { ticket = speculation(); }
BEGIN { speculate(ticket); printf("perhaps %s\n", probename); }
BEGIN { commit(ticket); }

BEGIN
{
    @all = count();
    @spread = lquantize(3, 0, 8, 2);
    @sum["a", 1] = sum(2);
    @avg["a", 1] = avg(3);
    @min["a", 2] = min(-4);
    @max[boat] = max(5);
    @stddev[usym(1), mod(2)] = stddev(6);
    @quantize["b"] = quantize(7);
    @lquantize[1] = lquantize(8, -10, 10, 3);
    @llquantize[uaddr(1)] = llquantize(90, 10, 0, 3, 20);
    @stacks[ustack(3), "c"] = sum(1);
    @others[ustack(2)] = quantize(-1);
}

BEGIN { printa(@sum, @avg, @min); printa("%s %*@d %@x\n", @sum, @min); }
BEGIN { printa(@quantize); printa("%A %@d\n", @llquantize); }
BEGIN { normalize(@sum, 2); normalize(@quantize, 3); normalize(@stddev, 4); normalize(@stacks, 1); }
BEGIN { trunc(@avg, 1); trunc(@lquantize, -1); }
BEGIN /pid == 0/ { clear(@all); clear(@quantize); clear(@stddev); denormalize(@sum); trunc(@min); }
