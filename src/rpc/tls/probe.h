/* The exchange in clear text with which RFC 9289 begins. */
#pragma once

#include "rpc/record.h"
#include "rpc/tls/tls.h"

/* On a socket that has sent nothing yet. 0, or why the stream has ended. */
int tls_probe_send(struct byte_stream *socket, struct tls_probe probe);
/* 0 if the server awaits the handshake, EAGAIN, or why it does not. */
int tls_probe_receive(struct byte_stream *socket, struct record_reader *reader,
                      struct tls_probe probe);
