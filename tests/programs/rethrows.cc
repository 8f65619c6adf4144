// Throws one of two exceptions, and throws it again at one place. Its second argument is a number for the message.
#include <stdexcept>
#include <string>

// NOLINTNEXTLINE(bugprone-exception-escape): an exception that nothing catches is what is wanted
int main(int count, char **words)
{
    try {
        if (words[1][0] == 's')
            throw std::runtime_error(std::string("no shelf ") + words[count - 1]);
        throw std::runtime_error("the till is empty");
    } catch (...) {
        throw;
    }
}
