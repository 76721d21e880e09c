/* Messages on a byte stream, each a record of one or more marked fragments (RFC 5531). */
#pragma once

#include "rpc/byte_stream.h"
#include "rpc/message.h"

#define LAST_FRAGMENT UINT32_C(0x80000000)

/* The largest transfer, and room for what goes with it. */
enum { RECORD_MAX = 1024 * 1024 + 4096 };

/*
 * All zero is the start of a stream.
 *
 * A large record that seems to end in all the data that its call asked for has those bytes read
 * straight into the call's buffer. They are then missing at `placed`: see rpc_call_take_data.
 */
struct record_reader {
    /* Optional: the call with that XID, if its reply is not wrapped. It must outlast the record. */
    const struct rpc_call *(*call_for)(struct record_reader *reader, uint32_t xid);

    char *bytes; /* The fragments so far, without their marks. There is room for one in front. */
    size_t length;
    size_t capacity;
    char *placed;
    char *place;
    size_t fragment_left;
    bool last_fragment;
    bool complete;
    bool fragmented; /* Some record was. */
    uint32_t mark;   /* Of the next fragment. */
    size_t mark_length;
    size_t largest_read;
    size_t awaited; /* What the stream was last told to await. 0 for any byte. */
};

/* 0 with a record in `bytes` until the next call; EAGAIN; or why the stream has ended. */
int record_read(struct record_reader *reader, struct byte_stream *stream);
/* Whether a turn of the loop that lasts `until` then has time for another. A large one ends it. */
bool record_turn_goes_on(const struct record_reader *reader, nanos until);
void record_reader_free(struct record_reader *reader);

/* Calls that the stream has not taken yet. Initialise it as a TAILQ. */
TAILQ_HEAD(record_writer, outgoing_record);

/* Refers to the call's payload, until it is written or the call is withdrawn. */
int record_queue(struct record_writer *writer, const struct rpc_endpoint *endpoint,
                 struct rpc_call *call);
/* As much as the stream takes. 0, or why the stream has ended. */
int record_write(struct record_writer *writer, struct byte_stream *stream);
/* Drops the call's records, but for one that has begun. False if memory is short for that one. */
bool record_withdraw(struct record_writer *writer, const struct rpc_call *call);
void record_writer_free(struct record_writer *writer);
