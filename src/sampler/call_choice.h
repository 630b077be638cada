/* Which of a thread's system calls are worth a probe. Times are in the thread's running time.
 *
 * A probe finds a call only if it is still set when the call returns. For short calls, going round
 * the library's sites is enough. A long one leaves a gap in the samples, and is sought by trying
 * one site for each such gap. */
#pragma once

#include "sampler/call_sites.h"

#include <stdbool.h>

enum { CALL_CHOICE_MAX_KNOWN = 16 };
/* The calls that read and write come first among the untried. */
enum { CALL_CHOICE_IO_SITES = 14 };

/* A call that the thread is known to make. */
struct known_call {
    uint64_t address; /* After the instruction. */
    uint64_t probed_ns;
    double score;           /* How often it was lately found under way. */
    uint64_t long_until_ns; /* Up to then, another long call is expected here. */
};

/* Starts zeroed. The caller fills and frees `untried`. */
struct call_choice {
    struct known_call known[CALL_CHOICE_MAX_KNOWN];
    size_t known_count;
    struct call_site_list untried;
    size_t next_untried, turn, next_sought;
    uint64_t seeking_until_ns;
    bool has_sought; /* Since the last gap. A recorder that is late finds several gaps at once. */
};

/* NULL if it is not known. */
struct known_call *call_choice_find(struct call_choice *choice, uint64_t address);
struct known_call *call_choice_learn(struct call_choice *choice, uint64_t address, uint64_t now_ns);
/* It has just ended, and was long. */
void call_choice_note_long(struct known_call *call, uint64_t now_ns, uint64_t length_ns);
/* A gap in the samples has ended that no probe explains. It may have been a run of short calls. If
 * only one probe is free to find those, it `alternates` between that and the search. */
void call_choice_note_gap(struct call_choice *choice, uint64_t now_ns, uint64_t length_ns,
                          bool alternates);

/* The one that is most often under way, or 0. */
uint64_t call_choice_best(const struct call_choice *choice);
/* These return an address other than `taken`, or 0. */
/* Known calls and untried ones take turns. */
uint64_t call_choice_next(struct call_choice *choice, uint64_t taken);
/* Where a probe should stay and wait for a long call. */
uint64_t call_choice_awaited(struct call_choice *choice, uint64_t now_ns, uint64_t taken);
/* The site for a thread's `turn`th scout. */
uint64_t call_choice_scout(const struct call_choice *choice, size_t turn, uint64_t taken);
