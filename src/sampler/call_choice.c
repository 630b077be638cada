#include "sampler/call_choice.h"

#include "base/memory.h"

/* The first of the untried, which hold nearly every call that takes time. */
enum { USUAL_SITES = 64 };
/* A search keeps the probes from other calls, so it is given up. */
enum { SEARCHES = 2 };
/* A long call is waited for while it would still be one part in this many of the running time. */
enum { PATIENCE = 25 };

struct known_call *call_choice_find(struct call_choice *choice, uint64_t address) {
    for (size_t i = 0; i < choice->known_count; i++)
        if (choice->known[i].address == address) return &choice->known[i];
    return NULL;
}

struct known_call *call_choice_learn(struct call_choice *choice, uint64_t address,
                                     uint64_t now_ns) {
    struct known_call *call = call_choice_find(choice, address);
    if (call) return call;
    if (choice->known_count < CALL_CHOICE_MAX_KNOWN) call = &choice->known[choice->known_count++];
    else call = choice->known;
    for (size_t i = 0; call->address && i < choice->known_count; i++)
        if (choice->known[i].score < call->score) call = &choice->known[i];
    *call = (struct known_call){.address = address, .probed_ns = now_ns, .score = 0.1};
    return call;
}

void call_choice_note_long(struct known_call *call, uint64_t now_ns, uint64_t length_ns) {
    call->long_until_ns = now_ns + PATIENCE * length_ns;
}

void call_choice_note_gap(struct call_choice *choice, uint64_t now_ns, uint64_t length_ns,
                          bool alternates) {
    bool was_seeking = now_ns < choice->seeking_until_ns;
    choice->next_sought += was_seeking && choice->has_sought;
    choice->has_sought = false;
    choice->seeking_until_ns = was_seeking && alternates ? 0 : now_ns + PATIENCE * length_ns;
}

uint64_t call_choice_best(const struct call_choice *choice) {
    const struct known_call *best = NULL;
    for (size_t i = 0; i < choice->known_count; i++)
        if (!best || choice->known[i].score > best->score) best = &choice->known[i];
    return best ? best->address : 0;
}

uint64_t call_choice_next(struct call_choice *choice, uint64_t taken) {
    if (++choice->turn % 2 && choice->known_count > 1) {
        size_t index = choice->turn / 2 % choice->known_count;
        if (choice->known[index].address == taken) index = (index + 1) % choice->known_count;
        return choice->known[index].address;
    }
    if (!choice->untried.count) return 0;
    /* A try can miss a call that is made seldom, so the usual sites come round again sooner. */
    size_t index = choice->next_untried++;
    if (index >= USUAL_SITES) {
        size_t step = (index - USUAL_SITES) / 2;
        index = index % 2 ? step % USUAL_SITES : USUAL_SITES + step;
    }
    uint64_t address = choice->untried.items[index % choice->untried.count];
    return address == taken ? 0 : address;
}

uint64_t call_choice_awaited(struct call_choice *choice, uint64_t now_ns, uint64_t taken) {
    for (size_t i = 0; i < choice->known_count; i++)
        if (now_ns < choice->known[i].long_until_ns && choice->known[i].address != taken)
            return choice->known[i].address;
    if (now_ns >= choice->seeking_until_ns) return 0;
    choice->has_sought = true;
    size_t count = MIN(choice->untried.count, USUAL_SITES);
    for (; choice->next_sought < SEARCHES * count; choice->next_sought++)
        if (choice->untried.items[choice->next_sought % count] != taken)
            return choice->untried.items[choice->next_sought % count];
    return 0;
}

uint64_t call_choice_scout(const struct call_choice *choice, size_t turn, uint64_t taken) {
    if (!choice->untried.count) return 0;
    /* Once each has been tried, the calls that it is known to make get every other turn. */
    bool has_tried = turn >= CALL_CHOICE_IO_SITES;
    size_t step = has_tried ? turn / 2 : turn;
    uint64_t address =
        has_tried && turn % 2 && choice->known_count
            ? choice->known[step % choice->known_count].address
            : choice->untried.items[step % MIN(choice->untried.count, CALL_CHOICE_IO_SITES)];
    return address == taken ? 0 : address;
}
