/* Sends "hello" to 127.0.0.1:7000 through libmidlane, and prints the reply and its sender. */
#include <midlane.h>

#include <arpa/inet.h>
#include <stdio.h>

int main(void)
{
    struct sockaddr_in peer = { .sin_family = AF_INET, .sin_port = htons(7000) };
    struct sockaddr_in from = { 0 };
    socklen_t from_len = sizeof from;
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    char reply[16];
    ssize_t len;

    peer.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (send_proxy(fd, "hello", 5, 0, (struct sockaddr *)&peer, sizeof peer) != 5)
        return 1;
    len = rec_proxy(fd, reply, sizeof reply, 0, (struct sockaddr *)&from, &from_len);
    if (len < 0)
        return 1;
    printf("%.*s from %s:%d\n", (int)len, reply, inet_ntoa(from.sin_addr), ntohs(from.sin_port));
    return 0;
}
