/* pinger SOCKET: asks a Redis server for a key about every millisecond. For each line of input it prints how many times
 * it has asked since the last, and the longest wait for a reply in milliseconds. */
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(int count, char **words)
{
    static const char request[] = "GET depth\r\n";
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", words[count - 1]);
    int server = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connect(server, (struct sockaddr *)&address, sizeof address) != 0)
        return 1;
    setlinebuf(stdout);
    double longest = 0;
    for (long asked = 1;; asked++) {
        char reply[64];
        double start = milliseconds();
        if (write(server, request, sizeof request - 1) < 0 || read(server, reply, sizeof reply) <= 0)
            return 1;
        double waited = milliseconds() - start;
        longest = waited > longest ? waited : longest;
        if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 1) <= 0)
            continue;
        if (read(STDIN_FILENO, reply, 1) != 1)
            return 0;
        printf("%ld %.2f\n", asked, longest);
        asked = 0;
        longest = 0;
    }
}
