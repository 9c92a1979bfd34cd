#include "common/io/s3/http.h"

#include "common/base/arena.h"
#include "common/base/interrupt.h"
#include "common/base/library.h"
#include "common/base/sysinfo.h"

#define CURL_DISABLE_TYPECHECK /* its type-checking macros would expand in calls through `lib` */
#include <curl/curl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#undef curl_easy_setopt
#undef curl_easy_getinfo

constexpr long CONNECT_TIMEOUT_SECONDS = 10;
constexpr long STALL_TIMEOUT_SECONDS = 20;
constexpr unsigned INITIAL_BACKOFF_US = 100000;

// clang-format off
#define CURL_FUNCTIONS(X) \
    X(curl_easy_init) X(curl_easy_setopt) X(curl_easy_perform) X(curl_easy_getinfo) \
    X(curl_easy_reset) X(curl_easy_cleanup) X(curl_easy_strerror)
// clang-format on

static LIBRARY_TABLE(CURL_FUNCTIONS) lib;

typedef struct {
    CURL *curl;
    const sumac_http_request *request;
    sumac_http_response *response;
    sumac_arena arena;
    struct curl_slist *headers;
    char error_buffer[CURL_ERROR_SIZE];
} http_transfer;

/*
 * One cached handle with its open connections. A TLS handshake takes longer than fetching a small object.
 */
static _Atomic(CURL *) idle_handle;

[[nodiscard]] static CURL *acquire_handle(sumac_error *err)
{
    CURL *curl = atomic_exchange(&idle_handle, nullptr);
    if (curl || !LIBRARY_LOAD(lib, CURL_FUNCTIONS, "libcurl.so.4", "libcurl", err))
        return curl;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!(curl = lib.curl_easy_init()))
        sumac_fail(err, SUMAC_EDATA, nullptr, "cannot initialize libcurl");
    pthread_mutex_unlock(&lock);
    return curl;
}

static void release_handle(CURL *curl)
{
    lib.curl_easy_reset(curl);
    CURL *evicted = atomic_exchange(&idle_handle, curl);
    if (evicted)
        lib.curl_easy_cleanup(evicted);
}

static size_t on_body_data(char *bytes, size_t size, size_t count, void *context)
{
    const http_transfer *self = context;
    self->response->is_truncated = self->response->body.len + size * count > self->request->max_body_bytes;
    if (self->response->is_truncated)
        return 0;
    buffer_append(&self->response->body, bytes, size * count);
    return size * count;
}

static void copy_header(sumac_text line, sumac_text name, char *value, size_t size)
{
    if (line.len < name.len + 2 || !text_equal_nocase((sumac_text){line.data, name.len}, name))
        return;
    sumac_text text = text_trim(text_from_range(line.data + name.len, line.data + line.len - strlen("\r\n")));
    snprintf(value, size, "%.*s", (int)text.len, text.data);
}

static size_t on_header_line(char *bytes, size_t size, size_t count, void *context)
{
    sumac_http_response *response = context;
    sumac_text line = {bytes, size * count};
    copy_header(line, TEXT("etag:"), response->etag, sizeof response->etag);
    copy_header(line, TEXT("x-amz-bucket-region:"), response->bucket_region, sizeof response->bucket_region);
    copy_header(line, TEXT("content-range:"), response->content_range, sizeof response->content_range);
    return line.len;
}

static int on_progress(void *context, curl_off_t, curl_off_t, curl_off_t, curl_off_t)
{
    return !interrupt_check(context);
}

static void set_transfer_options(http_transfer *self, sumac_error *err)
{
    CURL *curl = self->curl;
    const sumac_http_request *request = self->request;
    lib.curl_easy_setopt(curl, CURLOPT_USERAGENT, "sumac/" SUMAC_VERSION);
    lib.curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    lib.curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)(256 * KIB));
    lib.curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, request->timeout_ms);
    lib.curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_SECONDS);
    lib.curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    lib.curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_TIMEOUT_SECONDS);
    lib.curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, self->error_buffer);
    lib.curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body_data);
    lib.curl_easy_setopt(curl, CURLOPT_WRITEDATA, self);
    lib.curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header_line);
    lib.curl_easy_setopt(curl, CURLOPT_HEADERDATA, self->response);
    lib.curl_easy_setopt(curl, CURLOPT_NOPROGRESS, (long)request->ignores_interrupt);
    lib.curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    lib.curl_easy_setopt(curl, CURLOPT_XFERINFODATA, err);
    if (request->ca_bundle)
        lib.curl_easy_setopt(curl, CURLOPT_CAINFO, request->ca_bundle);
    if (request->bypasses_proxy)
        lib.curl_easy_setopt(curl, CURLOPT_PROXY, "");
}

static bool has_dot_segment(const char *url)
{
    for (const char *dot = url; (dot = strstr(dot, "/.")); dot++)
        if (strchr("/?", dot[dot[2] == '.' ? 3 : 2]))
            return true;
    return false;
}

static void set_request_options(CURL *curl, const sumac_http_request *request)
{
    const char *method = request->method ? request->method : "GET";
    lib.curl_easy_setopt(curl, CURLOPT_URL, request->url);
    lib.curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    /* "." and ".." are ordinary in a key. Since 8.14, libcurl refuses to sign a request with this option. */
    lib.curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, (long)has_dot_segment(request->url));
    if (strcmp(method, "PUT") == 0 || strcmp(method, "POST") == 0) {
        lib.curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.len);
        lib.curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body.len ? request->body.data : "");
    }
    if (strcmp(method, "HEAD") == 0)
        lib.curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    else
        lib.curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    /* Unlike a custom header, this one is not signed. Google's front end rewrites it. */
    lib.curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, request->accepts_gzip ? "gzip" : nullptr);
    lib.curl_easy_setopt(curl, CURLOPT_HTTP_CONTENT_DECODING, 0L);
}

[[nodiscard]] static bool add_header(http_transfer *self, sumac_http_header header, sumac_error *err)
{
    if (!header.value)
        return true;
    if (strpbrk(header.value, "\r\n"))
        return sumac_fail(err, SUMAC_EDATA, nullptr, "the value of header %s contains a line break",
                          header.name);
    struct curl_slist *item = ARENA_NEW(&self->arena, struct curl_slist);
    *item = (struct curl_slist){(char *)arena_printf(&self->arena, "%s: %s", header.name, header.value).data,
                                self->headers};
    lib.curl_easy_setopt(self->curl, CURLOPT_HTTPHEADER, self->headers = item);
    return true;
}

[[nodiscard]] static bool set_headers(http_transfer *self, sumac_error *err)
{
    const sumac_http_request *request = self->request;
    for (size_t i = 0; i < countof(request->headers); i++)
        if (!add_header(self, request->headers[i], err))
            return false;
    if (!request->credentials.key_id)
        return true;
    const char *scope = arena_printf(&self->arena, "aws:amz:%s:%s", request->region, request->service).data;
    lib.curl_easy_setopt(self->curl, CURLOPT_USERNAME, request->credentials.key_id);
    lib.curl_easy_setopt(self->curl, CURLOPT_PASSWORD, request->credentials.secret);
    if (lib.curl_easy_setopt(self->curl, CURLOPT_AWS_SIGV4, scope) != CURLE_OK)
        return sumac_fail(err, SUMAC_EDATA, "Install a newer libcurl.", "this libcurl cannot sign requests");
    return add_header(self, (sumac_http_header){"x-amz-security-token", request->credentials.session_token},
                      err);
}

[[nodiscard]] static sumac_http_outcome classify_curl_error(const http_transfer *self, CURLcode code,
                                                            sumac_error *err)
{
    sumac_fail(err, SUMAC_EDATA, "Check the network, and AWS_ENDPOINT_URL if the service is not AWS.", "%s",
               self->error_buffer[0] ? self->error_buffer : lib.curl_easy_strerror(code));
    switch (code) {
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
        return HTTP_RETRYABLE;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        sumac_set_hint(err,
                       "For a private certificate authority, set AWS_CA_BUNDLE to its certificate file.");
        return HTTP_FAILED;
    case CURLE_BAD_FUNCTION_ARGUMENT:
        if (has_dot_segment(self->request->url))
            sumac_fail(err, SUMAC_EDATA, "Copy the object to another key.",
                       "this libcurl cannot sign a request for a key with a \".\" or \"..\" segment");
        return HTTP_FAILED;
    default:
        (void)interrupt_check(err); /* an interrupt replaces the error that it caused */
        return HTTP_FAILED;
    }
}

[[nodiscard]] static sumac_http_outcome perform_transfer(http_transfer *self, sumac_error *err)
{
    CURLcode code = lib.curl_easy_perform(self->curl);
    if (code != CURLE_OK && !self->response->is_truncated)
        return classify_curl_error(self, code, err);
    curl_off_t length = -1;
    lib.curl_easy_getinfo(self->curl, CURLINFO_RESPONSE_CODE, &self->response->status);
    lib.curl_easy_getinfo(self->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    self->response->content_length = length;
    return HTTP_COMPLETED;
}

sumac_http_outcome http_send_request(const sumac_http_request *request, sumac_http_response *response,
                                     sumac_error *err)
{
    *response =
        (sumac_http_response){.body = {.data = response->body.data, .capacity = response->body.capacity}};
    http_transfer self = {.curl = acquire_handle(err), .request = request, .response = response};
    if (!self.curl)
        return HTTP_FAILED;
    set_transfer_options(&self, err);
    set_request_options(self.curl, request);
    sumac_http_outcome outcome = set_headers(&self, err) ? perform_transfer(&self, err) : HTTP_FAILED;
    release_handle(self.curl);
    arena_free(&self.arena);
    return outcome;
}

void http_wait_before_retry(int attempt_count)
{
    /* Add jitter, so that workers that were throttled at the same time do not retry at the same time. */
    unsigned jitter_us = (unsigned)(sysinfo_get_random() % (INITIAL_BACKOFF_US / 2));
    usleep((INITIAL_BACKOFF_US + jitter_us) << (attempt_count - 1));
}
