#include "model/named_link.h"

#include "base/writer.h"

#include <stdlib.h>
#include <string.h>

struct named_links *named_links_ref(struct named_links *links)
{
    if (links)
        links->refs++;
    return links;
}

void named_links_unref(struct named_links *links)
{
    if (!links || --links->refs > 0)
        return;
    for (size_t i = 0; i < links->count; i++) {
        free(links->items[i].clients.items);
        link_spec_unref(links->items[i].link.netem[UP]);
        link_spec_unref(links->items[i].link.netem[DOWN]);
    }
    free(links);
}

size_t named_links_count(const struct named_links *links)
{
    return links ? links->count : 0;
}

const struct named_link *named_links_find(const struct named_links *links, const char *name)
{
    for (size_t i = 0; i < named_links_count(links); i++)
        if (strcmp(links->items[i].name, name) == 0)
            return &links->items[i];
    return NULL;
}

const struct named_link *named_links_for_client(const struct named_links *links,
                                                const struct ip *ip)
{
    for (size_t i = 0; i < named_links_count(links); i++)
        if (cidr_list_contains(&links->items[i].clients, ip))
            return &links->items[i];
    return NULL;
}

bool named_links_check(const struct named_links *links, const char *name, struct error *err)
{
    char known[256];
    struct writer w = writer_of(known, sizeof known);

    if (named_links_find(links, name))
        return true;
    for (size_t i = 0; i < named_links_count(links); i++)
        writer_printf(&w, "%s%s", i ? ", " : "--link names ", links->items[i].name);
    return error_set(err, "MIDLANE_LINK \"%.64s\" is not a link (%s)", name,
                     w.len ? writer_finish(&w) : "name one with --link NAME:SPEC");
}
