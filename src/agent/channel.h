/* The program's end of the way to the recorder. It is memory alone, so it survives fork and the
 * closing of descriptors, and is opened again after exec. A writer waits for room only while the
 * recorder shows signs of life, and otherwise drops its record and counts it. */
#pragma once

#include "agent/protocol.h"

#include <stdbool.h>
#include <stddef.h>

/* What a fork or an exec starts afresh. */
struct channel_program {
    _Atomic uint64_t identity;     /* Its pid and its number. */
    _Atomic uint32_t maps_version; /* For agent/snapshot.c. */
};

struct channel_slot {
    struct agent_record *record;
    struct agent_lane *lane;
    uint8_t *last_stack;  /* The lane's. */
    uint32_t known_lines; /* What the lane has of it, once this is committed. */
    uint64_t end;         /* Once it is committed. */
};

/* Opens the channel if that has not been tried. False if it is too early in the process to tell. */
bool channel_open(void);
/* NULL unless a recorder is listening, and has asked for `feature`. */
struct agent_shared *channel_get(enum agent_feature feature);
struct channel_program *channel_program(void);
/* Whether much was waiting to be read when the thread last wrote. */
bool channel_is_behind(void);
/* Says so, and from then on there is no channel for this process, nor for those that it starts. */
void channel_leave(void);

/* Starts a record afresh, with who and when. */
void channel_sign(struct agent_record *record, enum agent_record_kind kind);

/* Holds room for a record, and signs it. The payload follows the record. */
bool channel_begin(struct channel_slot *slot, enum agent_record_kind kind, size_t payload_room);
void channel_commit(struct channel_slot *slot, size_t payload_size);
/* Waits until the recorder has dealt with a committed record. False if it gives up. */
bool channel_await(const struct channel_slot *slot);
