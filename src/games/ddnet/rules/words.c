#include "games/ddnet/rules/words.h"

#include "base/list_file.h"
#include "base/table.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { ROOT = 0 };

struct edge {
    uint32_t from;
    uint32_t code;
};

/* The entries form a trie, whose nodes are found by the edge that leads to them. */
struct node {
    struct table_node in_table;
    struct edge edge;
    uint32_t id;
    bool ends_entry;
    bool ends_foreign_entry; /* One that is written without an ASCII letter. */
};

struct word_list {
    struct table nodes;
    size_t characters;
};

static struct node *follow(const struct word_list *list, const struct node *from, uint32_t code)
{
    return table_find(&list->nodes, &(struct edge){ from ? from->id : ROOT, code });
}

static struct node *grow(struct word_list *list, const struct node *from, uint32_t code)
{
    struct node *node = follow(list, from, code);

    if (node || !(node = calloc(1, sizeof *node)))
        return node;
    node->edge = (struct edge){ from ? from->id : ROOT, code };
    node->id = (uint32_t)list->nodes.count + 1;
    table_insert(&list->nodes, node);
    return node;
}

/* Within a word, # is one of its characters. */
static void cut_comment(char *entry)
{
    for (char *mark = entry; (mark = strchr(mark, '#')); mark++) {
        if (mark == entry || isblank((unsigned char)mark[-1])) {
            *mark = 0;
            return;
        }
    }
}

static bool take_entry(void *arg, char *entry, struct error *err)
{
    struct word_list *list = arg;
    struct node *node = NULL;
    struct folded folded;
    bool has_latin = false;

    cut_comment(entry);
    if (!utf8_valid(entry, strlen(entry)))
        return error_set(err, "the line is not UTF-8 (save the list as UTF-8)");
    if (strlen(entry) > WORD_MAX_BYTES)
        return error_set(err, "the entry is longer than the limit of %d bytes (write one a line)",
                         WORD_MAX_BYTES);
    fold_text(&folded, entry, FOLD_PLAIN);
    list->characters += folded.count;
    if (list->characters > WORD_LIST_MAX_CHARACTERS)
        return error_set(err, "the list is longer than the limit of %d characters",
                         WORD_LIST_MAX_CHARACTERS);
    for (size_t i = 0; i < folded.count; i++) {
        const struct folded_character *each = &folded.characters[i];

        if (each->code == ' ' && (i == 0 || i == folded.count - 1))
            continue;
        node = grow(list, node, each->code);
        if (!node)
            return error_no_memory(err);
        has_latin |= each->was_latin;
    }
    if (node) {
        node->ends_entry = true;
        node->ends_foreign_entry |= !has_latin;
    }
    return true;
}

static const struct list_format format = { "", take_entry };

static struct word_list *word_list_new(struct error *err)
{
    struct word_list *list = calloc(1, sizeof *list);

    if (list && TABLE_INIT(&list->nodes, struct node, in_table, edge))
        return list;
    free(list);
    error_no_memory(err);
    return NULL;
}

struct word_list *word_list_read(const char *path, struct error *err)
{
    struct word_list *list = word_list_new(err);

    if (list && list_file_read(path, &format, list, err))
        return list;
    word_list_free(list);
    return NULL;
}

struct word_list *word_list_parse(const void *text, size_t len, struct error *err)
{
    struct word_list *list = word_list_new(err);

    if (list && list_file_parse("words", text, len, &format, list, err))
        return list;
    word_list_free(list);
    return NULL;
}

void word_list_free(struct word_list *list)
{
    if (list)
        table_free_items(&list->nodes);
    free(list);
}

bool word_list_is_empty(const struct word_list *list)
{
    return list->nodes.count == 0;
}

/* The end of the longest entry that begins at `first`, or 0. */
static size_t entry_end(const struct word_list *list, const struct folded *text, size_t first)
{
    const struct node *node = NULL;
    bool has_unlike = false;
    bool has_latin = false;
    size_t end = 0;

    for (size_t i = first; i < text->count; i++) {
        node = follow(list, node, text->characters[i].code);
        if (!node)
            break;
        has_unlike |= text->characters[i].is_unlike;
        has_latin |= text->characters[i].was_latin;
        /* Russian "вот" folds into "bot", but is an ordinary word that does not look like it. */
        if (node->ends_entry && !text->characters[i + 1].joins &&
            (!has_unlike || has_latin || node->ends_foreign_entry))
            end = i + 1;
    }
    return end;
}

bool word_list_find(const struct word_list *list, const struct folded *text, bool hits[])
{
    bool found = false;

    for (size_t first = 0; first < text->count; first++) {
        size_t end = text->characters[first].joins ? 0 : entry_end(list, text, first);

        if (end && !hits)
            return true;
        found |= end > 0;
        fold_mark(text, first, end, hits);
    }
    return found;
}
