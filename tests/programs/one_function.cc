// Has five bugs in one function, of which its first argument picks one.
#include <cassert>
#include <stdexcept>

// NOLINTNEXTLINE(bugprone-exception-escape): an exception that nothing catches is what is wanted
int main(int count, char **words)
{
    int bug = words[1][0] - '0';
    assert(bug != 0);
    assert(bug != 1);
    if (bug == 2)
        throw std::runtime_error(words[count - 1]);
    if (bug == 3)
        throw std::runtime_error("the till is empty");
    throw std::invalid_argument("no such bug");
}
