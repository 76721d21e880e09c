/* Only the exact consent of RFC 9289, with nothing after it, lets a TLS handshake begin. */
#include "fuzz.h"

#include <unistd.h>

#include "rpc/socket.h"
#include "rpc/tls/probe.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char consent[] = "\0\0\0\7\0\0\0\1\0\0\0\0\0\0\0\0\0\0\0\10STARTTLS";
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) != 0)
        return 0;
    assert(write(ends[1], data, size) == (ssize_t)size);
    close(ends[1]);
    struct byte_stream socket = socket_stream(ends[0]);
    struct record_reader reader = {0};
    int outcome = EAGAIN;
    while (outcome == EAGAIN)
        outcome = tls_probe_receive(&socket, &reader, (struct tls_probe){.xid = 7});
    if (outcome == 0) {
        assert(memcmp(reader.bytes, consent, sizeof consent - 1) == 0);
        assert(read(ends[0], &(char){0}, 1) == 0);
    }
    record_reader_free(&reader);
    close(ends[0]);
    return 0;
}
