/* Functions whose names are mangled. */
#include <unistd.h>

#define KEPT __attribute__((noinline, used))

namespace harbour
{
struct Vessel {
    int tonnage = 40;
};

class Ship : public Vessel
{
  public:
    KEPT int load(int crates)
    {
        return cargo += crates + (getppid() < 0);
    }

    KEPT int load(const Ship &other)
    {
        return cargo += other.cargo + (getpid() < 0);
    }

  private:
    int cargo = 2;
};

template <typename Number> KEPT Number weigh(Number number)
{
    __asm__ volatile("" : "+r"(number));
    return number;
}
} // namespace harbour

int main(int count, char ** /*words*/)
{
    harbour::Ship ship;
    ship.load(count);
    ship.load(ship);
    return harbour::weigh(count) - harbour::weigh<long>(count) != 0;
}
