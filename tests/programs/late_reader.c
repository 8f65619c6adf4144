/* One thread blocks in a large write to a pipe, and one in a large receive. The main thread serves both when the input
 * ends. */
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TOTAL = 1 << 20, PIECE = 4096 };

static int pipe_ends[2], socket_ends[2];

static void *write_much(void *unused)
{
    static char bytes[TOTAL];
    printf("wrote %zd\n", write(pipe_ends[1], bytes, sizeof bytes));
    close(pipe_ends[1]);
    return unused;
}

static void *receive_much(void *unused)
{
    static char bytes[TOTAL];
    printf("received %zd\n", recv(socket_ends[0], bytes, sizeof bytes, MSG_WAITALL));
    return unused;
}

int main(void)
{
    static char piece[PIECE];
    pthread_t writer;
    pthread_t receiver;
    if (pipe(pipe_ends) < 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, socket_ends) < 0 ||
        write(socket_ends[1], piece, PIECE) != PIECE || pthread_create(&writer, NULL, write_much, NULL) != 0 ||
        pthread_create(&receiver, NULL, receive_much, NULL) != 0)
        return 2;
    puts("ready");
    fflush(stdout);
    getchar();
    while (read(pipe_ends[0], piece, PIECE) > 0)
        continue;
    for (int sent = PIECE; sent < TOTAL; sent += PIECE)
        if (write(socket_ends[1], piece, PIECE) != PIECE)
            return 2;
    pthread_join(writer, NULL);
    pthread_join(receiver, NULL);
    return 0;
}
