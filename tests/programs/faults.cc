// Goes wrong in the C++ way that its argument names.
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>

namespace shop
{
struct sold_out {
};

std::mutex stock, till;

__attribute__((noinline)) void reserve(const std::string &how)
{
    if (how == "throw-own")
        throw sold_out();
    throw std::out_of_range("no shelf 13");
}

void deadlock()
{
    std::lock_guard<std::mutex> first(stock);
    std::thread clerk([] {
        std::lock_guard<std::mutex> second(till);
        std::lock_guard<std::mutex> third(stock);
    });
    while (till.try_lock())
        till.unlock();
    std::puts("ready");
    std::fflush(stdout);
    std::lock_guard<std::mutex> fourth(till);
    clerk.join();
}
} // namespace shop

int main(int, char **words)
{
    std::string how = words[1];
    if (how == "deadlock")
        shop::deadlock();
    std::exception_ptr kept;
    if (how == "rethrow" || how == "abort-in-catch") {
        try {
            shop::reserve(how);
        } catch (...) {
            if (how == "abort-in-catch")
                std::abort();
            kept = std::current_exception();
        }
        std::rethrow_exception(kept);
    }
    shop::reserve(how);
}
