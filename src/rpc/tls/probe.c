#include "rpc/tls/probe.h"

enum { FLAVOR_TLS = 7 };

int tls_probe_send(struct byte_stream *socket, struct tls_probe probe)
{
    uint32_t words[] = {
        0, probe.xid, CALL, RPC_MSG_VERSION, probe.program, probe.version, RPC_NULL, FLAVOR_TLS,
        0, AUTH_NONE, 0};
    words[0] = LAST_FRAGMENT | (sizeof words - sizeof words[0]);
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        words[i] = htonl(words[i]);
    size_t taken;
    int failure = socket->write(socket, &(struct iovec){words, sizeof words}, 1, &taken);
    return failure || taken == sizeof words ? failure : ENOBUFS;
}

/* Linux without TLS answers with success all the same, so only the verifier counts. */
int tls_probe_receive(struct byte_stream *socket, struct record_reader *reader,
                      struct tls_probe probe)
{
    static const char consent[8] = {'S', 'T', 'A', 'R', 'T', 'T', 'L', 'S'};
    int outcome = record_read(reader, socket);
    if (outcome)
        return outcome;
    const uint32_t head[] = {htonl(probe.xid), htonl(REPLY), htonl(MSG_ACCEPTED), htonl(AUTH_NONE),
                             htonl(sizeof consent)};
    if (reader->length < sizeof head + sizeof consent ||
        memcmp(reader->bytes, head, sizeof head) != 0 ||
        memcmp(reader->bytes + sizeof head, consent, sizeof consent) != 0)
        return RPC_TLS_ABSENT;
    /* The next word is ours, so whatever came after the reply is not the server's handshake. */
    return reader->mark_length ? RPC_TLS_FAILED : 0;
}
