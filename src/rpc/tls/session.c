/*
 * One connection under TLS. The library works on two buffers and never sees the socket, so that
 * one system call moves many of its records.
 */
#include <stdlib.h>

#include "base/log.h"
#include "rpc/socket.h"
#include "rpc/tls/probe.h"
#include "rpc/tls/trust.h"

enum {
    TLS_RECORD_BYTES = 16384,
    /* A record with its overhead, and a change of keys before it. */
    TLS_RECORD_ROOM = TLS_RECORD_BYTES + 4096,
    CIPHERTEXT_BYTES = 256 * 1024 + TLS_RECORD_ROOM,
};

struct ciphertext {
    size_t start;
    size_t end;
    char bytes[CIPHERTEXT_BYTES];
};

enum tls_stage { TLS_UNASKED, TLS_ASKED, TLS_SHAKING_HANDS };

struct tls_stream {
    struct byte_stream stream;
    struct byte_stream socket;
    const struct tls_config *config;
    gnutls_session_t session;
    enum tls_stage stage;
    struct tls_probe probe;
    struct record_reader probe_reply;
    bool heard; /* Something of the server's has been deciphered. */
    int failure;
    struct ciphertext in;
    struct ciphertext out;
};

static struct tls_stream *tls_of(struct byte_stream *stream)
{
    return CONTAINER_OF(stream, struct tls_stream, stream);
}

static size_t length_of(const struct ciphertext *text)
{
    return text->end - text->start;
}

static ssize_t try_again(struct tls_stream *tls)
{
    gnutls_transport_set_errno(tls->session, EAGAIN);
    return -1;
}

static ssize_t pull(gnutls_transport_ptr_t context, void *bytes, size_t most)
{
    struct tls_stream *tls = context;
    size_t length = min_u64(most, length_of(&tls->in));
    memcpy(bytes, tls->in.bytes + tls->in.start, length);
    tls->in.start += length;
    return length ? (ssize_t)length : try_again(tls);
}

static int can_pull(gnutls_transport_ptr_t context, unsigned milliseconds)
{
    (void)milliseconds;
    return length_of(&((struct tls_stream *)context)->in) > 0;
}

static ssize_t push(gnutls_transport_ptr_t context, const void *bytes, size_t most)
{
    struct tls_stream *tls = context;
    size_t length = min_u64(most, CIPHERTEXT_BYTES - tls->out.end);
    memcpy(tls->out.bytes + tls->out.end, bytes, length);
    tls->out.end += length;
    return length ? (ssize_t)length : try_again(tls);
}

/* 0 if there is ciphertext to work on. */
static int receive(struct tls_stream *tls)
{
    if (length_of(&tls->in))
        return 0;
    tls->in.start = tls->in.end = 0;
    return tls->socket.read(&tls->socket, &(struct iovec){tls->in.bytes, CIPHERTEXT_BYTES}, 1,
                            &tls->in.end);
}

static int transmit(struct tls_stream *tls)
{
    struct ciphertext *out = &tls->out;
    struct iovec rest = {out->bytes + out->start, length_of(out)};
    size_t taken = 0;
    int failure = rest.iov_len ? tls->socket.write(&tls->socket, &rest, 1, &taken) : 0;
    out->start += taken;
    tls->stream.has_output = length_of(out) > 0;
    if (!tls->stream.has_output)
        out->start = out->end = 0;
    return failure;
}

static int verify_peer(gnutls_session_t session)
{
    struct tls_stream *tls = gnutls_session_get_ptr(session);
    tls->failure = tls_config_judge_peer(tls->config, session);
    return tls->failure ? GNUTLS_E_CERTIFICATE_ERROR : 0;
}

static bool concerns_our_certificate(gnutls_session_t session)
{
    switch (gnutls_alert_get(session)) {
    case GNUTLS_A_BAD_CERTIFICATE:
    case GNUTLS_A_UNSUPPORTED_CERTIFICATE:
    case GNUTLS_A_CERTIFICATE_REVOKED:
    case GNUTLS_A_CERTIFICATE_EXPIRED:
    case GNUTLS_A_CERTIFICATE_UNKNOWN:
    case GNUTLS_A_CERTIFICATE_REQUIRED:
    case GNUTLS_A_UNKNOWN_CA:
    case GNUTLS_A_ACCESS_DENIED:
        return true;
    default:
        return false;
    }
}

/* Under TLS 1.3 the server's verdict on our certificate comes after the handshake. */
static int fail(struct tls_stream *tls, int status)
{
    bool alerted = status == GNUTLS_E_FATAL_ALERT_RECEIVED;
    log_debug("TLS: %s", alerted ? gnutls_alert_get_name(gnutls_alert_get(tls->session))
                                 : gnutls_strerror(status));
    if (tls->failure)
        return tls->failure;
    if (alerted && concerns_our_certificate(tls->session))
        return tls->failure = RPC_CERTIFICATE_REJECTED;
    return tls->failure = tls->heard ? RPC_TLS_DAMAGED : RPC_TLS_FAILED;
}

static int shake_hands(struct tls_stream *tls)
{
    int outcome = receive(tls);
    if (outcome && outcome != EAGAIN)
        return outcome;
    int status;
    do {
        status = gnutls_handshake(tls->session);
        if (gnutls_error_is_fatal(status))
            return fail(tls, status);
        if ((outcome = transmit(tls)))
            return outcome;
    } while (status < 0 && !tls->stream.has_output &&
             (length_of(&tls->in) || gnutls_record_get_direction(tls->session)));
    tls->stream.has_input = status == 0 && length_of(&tls->in);
    return status < 0 ? EAGAIN : 0;
}

static int establish(struct byte_stream *stream)
{
    struct tls_stream *tls = tls_of(stream);
    if (tls->stage == TLS_UNASKED) {
        tls->stage = TLS_ASKED;
        int failure = tls_probe_send(&tls->socket, tls->probe);
        return failure ? failure : EAGAIN;
    }
    if (tls->stage == TLS_ASKED) {
        int outcome = tls_probe_receive(&tls->socket, &tls->probe_reply, tls->probe);
        if (outcome)
            return outcome;
        tls->stage = TLS_SHAKING_HANDS;
    }
    return shake_hands(tls);
}

static bool can_decipher(const struct tls_stream *tls)
{
    return length_of(&tls->in) || gnutls_record_check_pending(tls->session);
}

/* Until `part` is full, the ciphertext is used up, or `failure` is set. */
static size_t decipher(struct tls_stream *tls, struct iovec part)
{
    size_t got = 0;
    while (got < part.iov_len && !tls->failure && can_decipher(tls)) {
        ssize_t status =
            gnutls_record_recv(tls->session, (char *)part.iov_base + got, part.iov_len - got);
        if (status > 0)
            got += (size_t)status;
        else if (status == 0)
            tls->failure = ECONNRESET;
        else if (gnutls_error_is_fatal((int)status))
            fail(tls, (int)status);
        tls->heard |= got > 0;
    }
    return got;
}

static int read_plain(struct byte_stream *stream, const struct iovec *parts, size_t count,
                      size_t *got)
{
    struct tls_stream *tls = tls_of(stream);
    int outcome = tls->failure || can_decipher(tls) ? 0 : receive(tls);
    nanos began = monotonic_now();
    *got = 0;
    for (size_t i = 0; i < count; i++)
        *got += decipher(tls, parts[i]);
    stream->cost += monotonic_now() - began;
    stream->has_output = length_of(&tls->out) > 0;
    stream->has_input = tls->failure || can_decipher(tls);
    if (*got)
        return 0;
    outcome = tls->failure ? tls->failure : outcome ? outcome : EAGAIN;
    if (outcome == ECONNRESET && !tls->heard &&
        gnutls_certificate_client_get_request_status(tls->session))
        return RPC_CERTIFICATE_ASKED;
    return outcome;
}

/* When the caller waits, the library holds no more than a part of one record. */
static void await_plain(struct byte_stream *stream, size_t bytes)
{
    struct byte_stream *socket = &tls_of(stream)->socket;
    socket->await(socket, bytes > TLS_RECORD_ROOM ? bytes - TLS_RECORD_ROOM : 1);
}

/* A place in a list of parts. */
struct plaintext {
    const struct iovec *part;
    const struct iovec *end;
    size_t offset;
};

static struct iovec take(struct plaintext *text, size_t most)
{
    struct iovec piece = {(char *)text->part->iov_base + text->offset,
                          min_u64(most, text->part->iov_len - text->offset)};
    text->offset += piece.iov_len;
    if (text->offset == text->part->iov_len) {
        text->part++;
        text->offset = 0;
    }
    return piece;
}

/* Each record has a fixed cost, so small parts share one. */
static struct iovec next_record(struct plaintext *text, char *joined, size_t most)
{
    struct iovec piece = take(text, most);
    if (piece.iov_len == most || text->part == text->end)
        return piece;
    char *end = mempcpy(joined, piece.iov_base, piece.iov_len);
    while (end < joined + most && text->part < text->end) {
        piece = take(text, (size_t)(joined + most - end));
        end = mempcpy(end, piece.iov_base, piece.iov_len);
    }
    return (struct iovec){joined, (size_t)(end - joined)};
}

static int encipher(struct tls_stream *tls, struct plaintext *text, size_t *taken)
{
    char joined[TLS_RECORD_BYTES];
    size_t most = min_u64(gnutls_record_get_max_size(tls->session), sizeof joined);
    while (text->part < text->end && CIPHERTEXT_BYTES - tls->out.end >= TLS_RECORD_ROOM) {
        struct iovec record = next_record(text, joined, most);
        ssize_t status = gnutls_record_send(tls->session, record.iov_base, record.iov_len);
        if (status != (ssize_t)record.iov_len)
            return fail(tls, status < 0 ? (int)status : GNUTLS_E_PUSH_ERROR);
        *taken += record.iov_len;
    }
    return 0;
}

static int write_plain(struct byte_stream *stream, const struct iovec *parts, size_t count,
                       size_t *taken)
{
    struct tls_stream *tls = tls_of(stream);
    struct plaintext text = {parts, parts + count, 0};
    *taken = 0;
    int failure = transmit(tls);
    while (!failure && !stream->has_output && text.part < text.end) {
        nanos began = monotonic_now();
        failure = encipher(tls, &text, taken);
        stream->cost += monotonic_now() - began;
        if (!failure)
            failure = transmit(tls);
    }
    /* A server that has refused us and hung up has said why, and `read` will find that. */
    return failure == ECONNRESET && !tls->heard ? 0 : failure;
}

static void destroy(struct byte_stream *stream)
{
    struct tls_stream *tls = tls_of(stream);
    gnutls_deinit(tls->session);
    record_reader_free(&tls->probe_reply);
    free(tls);
}

struct byte_stream *tls_stream_create(const struct tls_config *config, int fd,
                                      struct tls_probe probe)
{
    struct tls_stream *tls = calloc(1, sizeof *tls);
    if (!tls || gnutls_init(&tls->session, GNUTLS_CLIENT | GNUTLS_NONBLOCK) < 0) {
        free(tls);
        return NULL;
    }
    tls->stream = (struct byte_stream){.fd = fd,
                                       .establish = establish,
                                       .read = read_plain,
                                       .await = await_plain,
                                       .write = write_plain,
                                       .destroy = destroy};
    tls->socket = socket_stream(fd);
    tls->config = config;
    tls->stage = config->probes ? TLS_UNASKED : TLS_SHAKING_HANDS;
    tls->probe = probe;
    gnutls_session_set_ptr(tls->session, tls);
    gnutls_session_set_verify_function(tls->session, verify_peer);
    gnutls_handshake_set_timeout(tls->session, 0); /* The connection has its own. */
    gnutls_transport_set_ptr(tls->session, tls);
    gnutls_transport_set_pull_function(tls->session, pull);
    gnutls_transport_set_pull_timeout_function(tls->session, can_pull);
    gnutls_transport_set_push_function(tls->session, push);
    if (tls_config_apply(config, tls->session))
        return &tls->stream;
    destroy(&tls->stream);
    return NULL;
}
