#include "serve/server.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "serve/assets.h"
#include "serve/bundle.h"
#include "serve/routes.h"

#include <errno.h>
#include <malloc.h>
#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/random.h>

enum {
    CONNECTION_BYTES = 512 << 10, /* A URL may name thousands of lanes, or a deep path. */
    MOST_CONNECTIONS = 128,
    IDLE_SECONDS = 30,
    KEPT_BYTES = 32 << 20,
};

/* One request, from its first line until it is answered. */
struct exchange {
    bool has_begun;
    char target[]; /* The path and the query, as they were sent. */
};

struct reply {
    unsigned status;
    const char *media_type;
    const char *bytes;
    size_t size;
    bool is_allocated;
    char *location;
    bool is_lasting; /* It is the same for as long as the token holds. */
};

static bool draw_token(char token[SERVER_TOKEN_DIGITS + 1]) {
    uint8_t bytes[SERVER_TOKEN_DIGITS / 2];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes) return false;
    for (size_t i = 0; i < sizeof bytes; i++) snprintf(token + 2 * i, 3, "%02x", bytes[i]);
    return true;
}

struct error *server_open(struct server *server, uint16_t port, const char *query) {
    *server =
        (struct server){.listener = -1, .query = memory_copy_string(query), .early_ending = -1};
    TRY(http_library_load(&server->library));
    if (!draw_token(server->token)) return error_from_errno(errno, "cannot draw a random token");
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    server->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (server->listener < 0 ||
        setsockopt(server->listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(server->listener, (struct sockaddr *)&address, size) ||
        listen(server->listener, MOST_CONNECTIONS) ||
        getsockname(server->listener, (struct sockaddr *)&address, &size))
        return error_advise(error_from_errno(errno, "cannot listen on 127.0.0.1:%u", port),
                            "choose another --port, or leave it out");
    server->port = ntohs(address.sin_port);
    return NULL;
}

static char *page_path(const struct server *server, const char *query) {
    return memory_format("/%s/%s%s", server->token, *query ? "?" : "", query);
}

char *server_url(const struct server *server) {
    AUTO_FREE char *path = page_path(server, server->query);
    return memory_format("http://127.0.0.1:%u%s", server->port, path);
}

char *server_launch_url(struct server *server) {
    if (!draw_token(server->launch_token)) return server_url(server);
    return memory_format("http://127.0.0.1:%u/%s/", server->port, server->launch_token);
}

/* The time taken says nothing of how much of the token is right. */
static bool starts_with_token(const char *path, const char *token) {
    if (!*token || *path != '/' || strcspn(path + 1, "/") != SERVER_TOKEN_DIGITS) return false;
    volatile int difference = 0;
    for (size_t i = 0; i < SERVER_TOKEN_DIGITS; i++) difference |= path[1 + i] ^ token[i];
    return !difference;
}

/* Another name that resolves to loopback belongs to somebody else's site. */
static bool is_own_host(const char *host) {
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = 0; host && i < ARRAY_LENGTH(names); i++) {
        if (strncasecmp(host, names[i], strlen(names[i])) != 0) continue;
        const char *port = host + strlen(names[i]);
        return !*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")]);
    }
    return false;
}

static bool is_own_origin(const char *origin, const char *host) {
    const char scheme[] = "http://";
    return !origin ||
           (!strncmp(origin, scheme, strlen(scheme)) && !strcasecmp(origin + strlen(scheme), host));
}

static struct reply reply_with_json(enum route_status status, json_t *answer) {
    char *text = routes_text(answer);
    json_decref(answer);
    return (struct reply){status, "application/json", text, strlen(text), true};
}

static struct reply refuse(enum route_status status, const char *message) {
    return reply_with_json(status, routes_refusal(message));
}

static struct reply lead_to_page(const struct server *server) {
    return (struct reply){MHD_HTTP_SEE_OTHER, "text/plain", "",
                          .location = page_path(server, server->query)};
}

static struct reply reply_with_text(const char *media_type, char *text) {
    return (struct reply){ROUTE_OK, media_type, text, strlen(text), true, .is_lasting = true};
}

static struct reply reply_with_file(const char *path) {
    if (!strcmp(path, "app.js"))
        return reply_with_text("text/javascript; charset=utf-8", bundle_script(path));
    if (!strcmp(path, "app.css"))
        return reply_with_text("text/css; charset=utf-8", bundle_styles());
    if (*path && strcmp(path, "index.html") != 0)
        return refuse(ROUTE_NOT_FOUND, "the page has no such file");
    const struct asset *page = asset_find("index.html");
    return (struct reply){ROUTE_OK, "text/html; charset=utf-8", page->bytes, page->size};
}

static struct reply reply_to(struct server *server, const char *method, char *target) {
    const char *path = strsep(&target, "?"), *query = target ? target : "";
    bool is_post = !strcmp(method, "POST");
    if (starts_with_token(path, server->launch_token)) {
        *server->launch_token = 0;
        return lead_to_page(server);
    }
    if (!starts_with_token(path, server->token))
        return refuse(ROUTE_FORBIDDEN, "the token is wrong; open the URL that dwell printed");
    if (!is_post && strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return refuse(ROUTE_WRONG_METHOD, "use GET or POST");
    path += 1 + SERVER_TOKEN_DIGITS;
    if (!*path++) return lead_to_page(server);
    if (!strncmp(path, "api/", strlen("api/"))) {
        if (!server->viewer) return (struct reply){MHD_HTTP_PROCESSING};
        json_t *answer;
        enum route_status status =
            routes_answer(server->viewer, is_post, path + strlen("api/"), query, &answer);
        return reply_with_json(status, answer);
    }
    struct reply reply = reply_with_file(path);
    if (!is_post || reply.status != ROUTE_OK) return reply;
    if (reply.is_allocated) free((char *)reply.bytes);
    return refuse(ROUTE_WRONG_METHOD, "the page's files take GET");
}

static enum MHD_Result send_reply(const struct http_library *library,
                                  struct MHD_Connection *connection, struct reply reply) {
    const char *const headers[][2] = {
        {"Content-Type", reply.media_type},
        {"Location", reply.location},
        {"Content-Security-Policy",
         "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
         "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
        {"Cache-Control", reply.is_lasting ? "private, max-age=86400" : "no-store"},
        {"Referrer-Policy", "same-origin"},
        {"X-Content-Type-Options", "nosniff"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
    };
    struct MHD_Response *response = library->create_response_from_buffer(
        reply.size, (void *)reply.bytes,
        reply.is_allocated ? MHD_RESPMEM_MUST_FREE : MHD_RESPMEM_PERSISTENT);
    for (size_t i = 0; response && i < ARRAY_LENGTH(headers); i++)
        if (headers[i][1]) library->add_response_header(response, headers[i][0], headers[i][1]);
    free(reply.location);
    if (!response) return MHD_NO;
    enum MHD_Result result = library->queue_response(connection, reply.status, response);
    library->destroy_response(response);
    return result;
}

#define UNUSED __attribute__((unused))

static void *begin_exchange(UNUSED void *context, const char *target,
                            UNUSED struct MHD_Connection *connection) {
    size_t size = target ? strlen(target) : 0;
    struct exchange *exchange = memory_allocate(1, sizeof *exchange + size + 1);
    if (size) memcpy(exchange->target, target, size);
    return exchange;
}

static void end_exchange(UNUSED void *context, UNUSED struct MHD_Connection *connection,
                         void **exchange, UNUSED enum MHD_RequestTerminationCode reason) {
    free(TAKE(*exchange));
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection,
                              UNUSED const char *path, const char *method,
                              UNUSED const char *version, UNUSED const char *body,
                              size_t *body_size, void **state) {
    struct server *server = context;
    const struct http_library *library = &server->library;
    struct exchange *exchange = *state;
    /* An answer before the request is over would close the connection. No route has a body. */
    if (!exchange->has_begun || *body_size) {
        exchange->has_begun = true;
        *body_size = 0;
        return MHD_YES;
    }
    const char *host = library->lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
    const char *origin = library->lookup_connection_value(connection, MHD_HEADER_KIND, "Origin");
    if (!is_own_host(host) || !is_own_origin(origin, host))
        return send_reply(library, connection,
                          refuse(ROUTE_FORBIDDEN, "the Host or the Origin is not this server's; "
                                                  "reach it as 127.0.0.1 or localhost"));
    AUTO_FREE char *target = memory_copy_string(exchange->target);
    struct reply reply = reply_to(server, method, target);
    if (reply.status != MHD_HTTP_PROCESSING) return send_reply(library, connection, reply);
    /* It comes here again when it is resumed. */
    library->suspend_connection(connection);
    VECTOR_PUSH(&server->waiting, connection);
    return MHD_YES;
}

static struct error *start_daemon(struct server *server) {
    if (server->daemon) return NULL;
    // clang-format off
    server->daemon = server->library.start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, handle, server,
        MHD_OPTION_LISTEN_SOCKET, server->listener,
        MHD_OPTION_URI_LOG_CALLBACK, begin_exchange, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, end_exchange, NULL,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
        MHD_OPTION_END);
    // clang-format on
    if (!server->daemon) return error_from_errno(errno, "cannot start the server");
    server->listener = -1;
    return NULL;
}

static void serve_until(struct server *server, int ending) {
    const struct http_library *library = &server->library;
    struct pollfd watched[] = {
        {ending, POLLIN},
        {library->get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN}};
    while (!watched[0].revents) {
        MHD_UNSIGNED_LONG_LONG timeout_ms;
        library->run(server->daemon);
        bool has_timeout = library->get_timeout(server->daemon, &timeout_ms) == MHD_YES;
        poll(watched, ARRAY_LENGTH(watched), has_timeout ? (int)timeout_ms : -1);
    }
}

static void *serve_early(void *context) {
    struct server *server = context;
    serve_until(server, server->early_ending);
    return NULL;
}

struct error *server_begin_early(struct server *server) {
    TRY(start_daemon(server));
    server->early_ending = eventfd(0, EFD_CLOEXEC);
    /* Without the thread, the page only comes later. */
    if (server->early_ending >= 0 &&
        pthread_create(&server->early_thread, NULL, serve_early, server))
        close(take_descriptor(&server->early_ending));
    return NULL;
}

static void end_early(struct server *server) {
    if (server->early_ending < 0) return;
    eventfd_write(server->early_ending, 1);
    pthread_join(server->early_thread, NULL);
    close(take_descriptor(&server->early_ending));
    for (size_t i = 0; i < server->waiting.count; i++)
        server->library.resume_connection(server->waiting.items[i]);
    VECTOR_FREE(&server->waiting);
}

struct error *server_run(struct server *server, struct viewer *viewer, int ending) {
    end_early(server);
    TRY(start_daemon(server));
    server->viewer = viewer;
#ifdef M_MMAP_THRESHOLD
    malloc_trim(0);
    /* Each request needs the same large tables, and faulting them in again is much of its time. */
    mallopt(M_MMAP_THRESHOLD, KEPT_BYTES);
    mallopt(M_TRIM_THRESHOLD, 2 * KEPT_BYTES);
#endif
    serve_until(server, ending);
    return NULL;
}

void server_close(struct server *server) {
    end_early(server);
    if (server->daemon) server->library.stop_daemon(TAKE(server->daemon));
    if (server->listener >= 0) close(take_descriptor(&server->listener));
    free(TAKE(server->query));
}
