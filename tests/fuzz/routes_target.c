/* The page's requests. An input is a byte that chooses the profiles, then lines of ROUTE?QUERY. The
 * profiles are in memory, so the routes that steer have no recorder to speak to. */
#include "base/cleanup.h"
#include "base/memory.h"
#include "fuzz/target.h"
#include "serve/routes.h"

enum { MOST_REQUESTS = 3 };

static const struct profile *profile_at(size_t which) {
    static struct profile *profiles[FUZZ_PROFILE_COUNT];
    struct profile **profile = &profiles[which % FUZZ_PROFILE_COUNT];
    if (*profile) return *profile;
    CLEANUP(fuzz_file_close) struct fuzz_file file = fuzz_profile_new(which % FUZZ_PROFILE_COUNT);
    FUZZ_REQUIRE(!profile_read(file.descriptor, profile));
    return *profile;
}

bool fuzz_ask(struct viewer *viewer, struct cursor line) {
    AUTO_FREE char *name = fuzz_text(fuzz_take_part(&line, "?"));
    AUTO_FREE char *query = fuzz_text(line);
    json_t *answer;
    enum route_status status = routes_answer(viewer, !strcmp(name, "mark"), name, query, &answer);
    FUZZ_REQUIRE(json_is_object(answer));
    FUZZ_REQUIRE((status == ROUTE_OK) == !json_is_string(json_object_get(answer, "error")));
    AUTO_FREE char *text = routes_text(answer);
    FUZZ_REQUIRE(*text == '{' && text[strlen(text) - 1] == '}');
    json_decref(answer);
    return status == ROUTE_OK || status == ROUTE_NOT_NOW;
}

static bool run(const uint8_t *bytes, size_t size) {
    struct cursor input = cursor_over(bytes, size);
    uint8_t choice = cursor_u8(&input);
    CLEANUP(viewer_close) struct viewer viewer = {0};
    viewer_borrow(&viewer, DIFF_AFTER, "after", profile_at(choice));
    if (choice & 0x20)
        viewer_borrow(&viewer, DIFF_BEFORE, "before", profile_at(choice / FUZZ_PROFILE_COUNT));
    bool is_taken = true;
    for (int i = 0; i < MOST_REQUESTS && cursor_left(&input); i++)
        is_taken &= fuzz_ask(&viewer, fuzz_take_part(&input, "\n"));
    return is_taken;
}

static void seed(struct fuzz_seeds *seeds) {
    static const char *const requests[] = {
        "0status\nsummary?from=1.5ms&to=90%25&state=all&hide-system=1",
        "0table?by=function&sort=self&search=ma&own=1&fold=0&offset=1&limit=5&side=before",
        "0table?by=region&region=req*&thread=1*&process=app&focus=main&ignore=sort",
        "0table?by=wait&metric=page-faults\ncalls?limit=3&focus-function=1",
        "2function?function=1&limit=4\nfunction?name=parse",
        "0tree?by=line&inverted=1&recursion=all&limit=9\nflame?by=function&path=0&search=a",
        "0source?file=0&offset=1&limit=5\nsource?function=0",
        "1assembly?function=0&offset=1&limit=20\nadvice?file=0",
        "2waits?limit=3&from=warm\nthreads?offset=1&limit=9",
        "2timeline?steps=20&lanes=t0,t1,p0\nstack?lane=t0&at=3ms&limit=4\nsummary?pick=t0",
        "0tracks?steps=16\nmark?text=a+b%20c",
        "3tracks?steps=9&metric=live-bytes&to=6ms\ntable?metric=peak-bytes",
        "2diff?by=line&noise=4&limit=9\ndiff-flame?noise=2&inverted=0&limit=50",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(requests); i++) fuzz_add_text(seeds, requests[i]);
}

const struct fuzz_target routes_target = {"routes", run, seed};
