/* Reads the source files that a profile embeds. Their paths come from debug information, which
 * anyone may have written, and profiles get passed around. So a file qualifies only if it is
 * regular, is named like source code once links are followed, is text of a modest size, and could
 * be read by the profiled process itself. */
#pragma once

#include "base/buffer.h"
#include "record/namer/namer.h"
#include "record/namer/namer_catalog.h"

struct namer_source {
    struct buffer text;
    bool is_newer; /* Than the image, so its lines may have moved. */
};

/* Looks where the source maps say, then under the symbol paths, then in the process's view, then in
 * ours. */
bool namer_sources_read(const struct namer_catalog *catalog, const struct namer_options *options,
                        const struct namer_facts *image, const char *path,
                        struct namer_source *source);

/* Reads a file that was downloaded, and so has neither its name nor its date. */
bool namer_sources_read_download(const char *path, struct namer_source *source);
