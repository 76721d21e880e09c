/* READDIR. The server leaves "." and ".." out, and keeps two cookies free for them. */
#include <stdlib.h>

#include "nfs/decode.h"
#include "nfs/v4/wire/operations.h"

enum { COOKIE_DOT = 1, COOKIE_DOT_DOT = 2 };

/* An entry as far as take_listing needs it. The attributes are read once it has its place. */
struct wire_entry {
    struct wire_entry *next;
    uint64_t cookie;
    uint32_t attributes_at; /* 0 for the dots. */
    char name[];
};

static uint64_t attributes_wanted(const struct listing *listing)
{
    /* Without RDATTR_ERROR, one entry that cannot be described would fail the page. */
    uint64_t always = ATTR4(RDATTR_ERROR) | ATTR4(FILEID) | ATTR4(MOUNTED_ON_FILEID);
    return listing->plus ? always | ATTRS_OF_OBJECT | ATTR4(FILEHANDLE) : always;
}

DEFINE_PUT(put_readdir)
{
    const struct listing *listing = &compound->nfs.call->listing;
    bool from_start = listing->cookie <= COOKIE_DOT_DOT;
    uint64_t verifier = from_start ? 0 : listing->verifier;
    put_u64(xdr, from_start ? 0 : listing->cookie);
    put_fixed(xdr, &verifier, sizeof verifier);
    put_u32(xdr, *(const uint32_t *)data);
    put_u32(xdr, *(const uint32_t *)data);
    put_bitmap(xdr, attributes_wanted(listing));
}

struct entry_list {
    struct wire_entry *first;
    struct wire_entry **end;
    bool out_of_memory;
};

static void append(struct entry_list *list, const char *name, uint64_t cookie,
                   uint32_t attributes_at)
{
    size_t size = strlen(name) + 1;
    struct wire_entry *entry = malloc(sizeof *entry + size);
    list->out_of_memory |= !entry;
    if (!entry)
        return;
    *entry = (struct wire_entry){.cookie = cookie, .attributes_at = attributes_at};
    memcpy(entry->name, name, size);
    *list->end = entry;
    list->end = &entry->next;
}

static void get_entries(struct xdr *xdr, struct entry_list *list)
{
    while (get_bool(xdr)) {
        char name[NAME_MAX + 1];
        uint64_t cookie = get_u64(xdr);
        xdr_require(xdr, cookie > COOKIE_DOT_DOT);
        get_string(xdr, name, sizeof name);
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            append(list, name, cookie, zdr_getpos(xdr->zdr));
        skip_bitmap(xdr);
        get_opaque(xdr);
    }
}

static bool read_entry(const void **node, struct dir_entry *entry)
{
    const struct wire_entry *wire = *node;
    *node = wire->next;
    *entry = (struct dir_entry){.name = (char *)wire->name, .cookie = wire->cookie};
    return true;
}

static void describe_entries(struct xdr *xdr, struct compound *compound, struct listing *listing,
                             const struct wire_entry *wire)
{
    const uint64_t needed = ATTRS_ESSENTIAL | ATTR4(FILEHANDLE);
    for (struct dir_entry *entry = listing->entries; wire; wire = wire->next, entry++) {
        if (!wire->attributes_at)
            continue;
        zdr_setpos(xdr->zdr, wire->attributes_at);
        struct attr_places places = {
            .asked = attributes_wanted(listing), .attr = &entry->attr, .handle = &entry->handle};
        entry->described = (get_attributes(xdr, compound, &places) & needed) == needed;
        /* Programs skip an entry whose inode number is 0. */
        entry->fileid = entry->attr.fileid ? entry->attr.fileid : entry->cookie;
    }
}

DEFINE_GET(get_readdir)
{
    struct listing page = compound->nfs.call->listing;
    struct entry_list list = {.end = &list.first};
    if (page.cookie < COOKIE_DOT)
        append(&list, ".", COOKIE_DOT, 0);
    if (page.cookie < COOKIE_DOT_DOT)
        append(&list, "..", COOKIE_DOT_DOT, 0);
    get_fixed(xdr, &page.verifier, sizeof page.verifier);
    get_entries(xdr, &list);
    bool eof = get_bool(xdr);

    int outcome = xdr->bad             ? RPC_MALFORMED
                  : list.out_of_memory ? ENOMEM
                                       : take_listing(&page, list.first, read_entry, eof);
    xdr_require(xdr, outcome != RPC_MALFORMED);
    compound->out_of_memory |= outcome == ENOMEM;
    if (!outcome) {
        describe_entries(xdr, compound, &page, list.first);
        if (xdr->bad || compound->out_of_memory) {
            compound->unmapped.count = 0;
            free(page.entries);
        } else {
            compound->nfs.call->listing = page;
        }
    }
    for (struct wire_entry *next; list.first; list.first = next) {
        next = list.first->next;
        free(list.first);
    }
}

const struct operation4 op4_readdir = {OP4_READDIR, put_readdir, get_readdir, NULL};
