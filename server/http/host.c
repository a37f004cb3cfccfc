#include "server/http/host.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>

#include "engine/base/util.h"

typedef struct {
    char text[256]; /* DNS allows 253 characters */
} host_name;

/* Without its port and its final dot. Empty if it is too long to be a name. */
static host_name name_of(const char *host)
{
    host_name name = {""};
    size_t length = strcspn(host, ":/");
    if (length && host[length - 1] == '.')
        length--;
    if (length < sizeof name.text)
        memcpy(name.text, host, length);
    return name;
}

static bool is_in_domain(const char *name, const char *domain)
{
    const size_t length = strlen(name), domain_length = strlen(domain);
    return length > domain_length && name[length - domain_length - 1] == '.' &&
           strcasecmp(name + length - domain_length, domain) == 0;
}

static bool is_private(const char *name)
{
    /* Kubernetes calls a Service NAME.NAMESPACE.svc. */
    static const char *const domains[] = {"local", "internal", "home.arpa", "svc"};
    for (size_t i = 0; i < ULNA_COUNT(domains); i++)
        if (is_in_domain(name, domains[i]))
            return true;
    return *name && !strchr(name, '.');
}

/* People also paste a whole address, with its scheme and port. */
static bool is_listed(const char *name, const ulna_list *allowed_hosts)
{
    for (size_t i = 0; i < allowed_hosts->count; i++) {
        const char *entry = allowed_hosts->at[i], *scheme_end = strstr(entry, "://");
        const host_name listed = name_of(scheme_end ? scheme_end + strlen("://") : entry);
        if (strcmp(entry, "*") == 0 || (*name && strcasecmp(listed.text, name) == 0))
            return true;
    }
    return false;
}

bool ulna_host_is_allowed(const char *host, const ulna_list *allowed_hosts, bool is_on_network)
{
    const host_name name = name_of(host);
    struct in_addr ipv4;
    const bool is_address = *host == '[' || inet_pton(AF_INET, name.text, &ipv4) == 1;
    const bool is_localhost = strcasecmp(name.text, "localhost") == 0 || is_in_domain(name.text, "localhost");
    return is_address || is_localhost || (is_on_network && is_private(name.text)) ||
           is_listed(name.text, allowed_hosts);
}
