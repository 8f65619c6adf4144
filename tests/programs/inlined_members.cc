// Inlined functions whose names have scopes, among the many of the standard library.
#include <map>
#include <string>
#include <vector>

namespace shop
{
volatile long sink, rounds = 20;

class Till
{
    long total = 0;

  public:
    void add(long amount)
    {
        sink = total += amount;
    }
};

static void ring(int times)
{
    sink = sink + times;
}
} // namespace shop

int main()
{
    shop::Till till;
    std::map<std::string, std::vector<long>> sales;
    for (long round = 0; round < shop::rounds; round++) {
        till.add(round);
        shop::ring(2);
        sales[std::to_string(round % 7)].push_back(round);
    }
    return sales.size() != 7;
}
