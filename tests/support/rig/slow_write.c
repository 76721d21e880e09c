/*
 * Preloaded into a server, makes one WRITE slow inside it: the first whose data begins "slow MS" or
 * "reset MS" takes that many milliseconds. With "reset", the server first resets its NFS
 * connections, as a router might.
 */
#include <dlfcn.h>
#include <netinet/in.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { NFS_PORT = 2049, DESCRIPTORS = 1024 };

static void reset_connections(void)
{
    for (int fd = 0; fd < DESCRIPTORS; fd++) {
        struct sockaddr_in6 address = {0}; /* IPv4 has its port in the same place. */
        struct sockaddr *any = (struct sockaddr *)&address;
        if (getpeername(fd, any, &(socklen_t){sizeof address}) == 0 &&
            getsockname(fd, any, &(socklen_t){sizeof address}) == 0 &&
            address.sin6_port == htons(NFS_PORT))
            (void)connect(fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr));
    }
}

static void hesitate(const struct iovec *data)
{
    static atomic_flag spent = ATOMIC_FLAG_INIT;
    char text[16] = "";
    memcpy(text, data->iov_base, data->iov_len < sizeof text ? data->iov_len : sizeof text - 1);
    int resets = strncmp(text, "reset ", 6) == 0;
    if ((!resets && strncmp(text, "slow ", 5) != 0) || atomic_flag_test_and_set(&spent))
        return;
    if (resets)
        reset_connections();
    usleep(1000 * (useconds_t)strtoul(strchr(text, ' '), NULL, 10));
}

static ssize_t write_slowly(int fd, const struct iovec *vectors, int count, off64_t offset)
{
    if (count > 0)
        hesitate(vectors);
    return pwritev64v2(fd, vectors, count, offset, 0);
}

__typeof__(write_slowly) pwritev __attribute__((alias("write_slowly")));
__typeof__(write_slowly) pwritev64 __attribute__((alias("write_slowly")));

/* nfs-ganesha loads its back ends with RTLD_DEEPBIND, which would pass over all that is preloaded.
 */
void *dlopen(const char *file, int mode)
{
    void *(*real)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
    return real(file, mode & ~RTLD_DEEPBIND);
}
