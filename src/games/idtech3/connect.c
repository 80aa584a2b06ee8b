#include "games/idtech3/connect.h"

#include "games/idtech3/infostring.h"

#include <string.h>

enum {
    SYMBOLS = 256,
    /* A leaf and an inner node for each symbol, and the escape leaf. */
    NODES = 2 * SYMBOLS + 1,
    ESCAPE = 0,
    NO_NODE = NODES,
    /* "connect" and the byte after it are never coded. */
    PLAIN_LEN = 8,
    /* A server reads no more of a command than this. */
    COMMAND_LINE_MAX = 1023,
};

struct node {
    uint16_t parent;
    uint16_t children[2]; /* NO_NODE in a leaf. */
    uint16_t place;       /* In tree.heaviest_first. */
    uint16_t weight;
    uint8_t symbol;
};

/* Node 0 is the escape leaf, which ranks below all others and so needs no place. */
struct tree {
    struct node nodes[NODES];
    uint16_t heaviest_first[NODES];
    uint16_t leaves[SYMBOLS]; /* ESCAPE for a symbol not seen yet. */
    uint16_t ranked;
    uint16_t root;
};

struct bits {
    struct reader bytes;
    uint8_t byte;
    unsigned left;
};

static bool take_bit(struct bits *bits, unsigned *bit)
{
    if (bits->left == 0) {
        if (!reader_u8(&bits->bytes, &bits->byte))
            return false;
        bits->left = 8;
    }
    *bit = bits->byte & 1U;
    bits->byte >>= 1;
    bits->left--;
    return true;
}

/* Where the tree points at this node. */
static uint16_t *link_to(struct tree *tree, uint16_t node)
{
    struct node *parent;

    if (tree->nodes[node].parent == NO_NODE)
        return &tree->root;
    parent = &tree->nodes[tree->nodes[node].parent];
    return &parent->children[parent->children[1] == node];
}

static void swap(uint16_t *a, uint16_t *b)
{
    uint16_t kept = *a;

    *a = *b;
    *b = kept;
}

static void swap_ranks(struct tree *tree, uint16_t a, uint16_t b)
{
    swap(&tree->heaviest_first[tree->nodes[a].place], &tree->heaviest_first[tree->nodes[b].place]);
    swap(&tree->nodes[a].place, &tree->nodes[b].place);
}

/* Adds one to the weight of a node and of all above it, keeping the ranks in order of weight. */
static void bump(struct tree *tree, uint16_t node)
{
    uint16_t path[NODES];
    size_t depth = 0;

    for (; node != NO_NODE && depth < NODES; node = tree->nodes[node].parent) {
        struct node *bumped = &tree->nodes[node];
        uint16_t place = bumped->place;
        uint16_t leader;

        while (place > 0 && tree->nodes[tree->heaviest_first[place - 1]].weight == bumped->weight)
            place--;
        leader = tree->heaviest_first[place];
        if (leader != node && leader != bumped->parent) {
            swap(link_to(tree, node), link_to(tree, leader));
            swap(&bumped->parent, &tree->nodes[leader].parent);
        }
        swap_ranks(tree, node, leader);
        bumped->weight++;
        path[depth++] = node;
    }
    while (depth-- > 0) {
        const struct node *child = &tree->nodes[path[depth]];

        if (child->parent != NO_NODE && tree->nodes[child->parent].place == child->place + 1)
            swap_ranks(tree, path[depth], child->parent);
    }
}

static uint16_t add_node(struct tree *tree, struct node node)
{
    uint16_t index = (uint16_t)(tree->ranked + 1);

    node.place = tree->ranked;
    node.weight = 1;
    tree->nodes[index] = node;
    tree->heaviest_first[tree->ranked++] = index;
    return index;
}

static void count_symbol(struct tree *tree, uint8_t symbol)
{
    uint16_t above = tree->nodes[ESCAPE].parent;
    uint16_t inner;

    if (tree->leaves[symbol] != ESCAPE) {
        bump(tree, tree->leaves[symbol]);
        return;
    }
    inner = add_node(tree, (struct node){ .parent = above, .children = { ESCAPE } });
    tree->leaves[symbol] = add_node(
        tree, (struct node){ .parent = inner, .children = { NO_NODE, NO_NODE }, .symbol = symbol });
    tree->nodes[inner].children[1] = tree->leaves[symbol];
    *link_to(tree, ESCAPE) = inner;
    tree->nodes[ESCAPE].parent = inner;
    bump(tree, above);
}

static bool take_symbol(const struct tree *tree, struct bits *bits, uint8_t *symbol)
{
    uint16_t node = tree->root;
    unsigned bit;

    while (tree->nodes[node].children[0] != NO_NODE) {
        if (!take_bit(bits, &bit))
            return false;
        node = tree->nodes[node].children[bit];
    }
    *symbol = tree->nodes[node].symbol;
    for (int i = 0; node == ESCAPE && i < 8; i++) {
        if (!take_bit(bits, &bit))
            return false;
        *symbol = (uint8_t)((unsigned)*symbol << 1 | bit);
    }
    return true;
}

void connect_decode(struct reader coded, struct writer *out)
{
    struct tree tree = { .nodes[ESCAPE] = { .parent = NO_NODE, .children = { NO_NODE, NO_NODE } } };
    struct bits bits = { .bytes = coded };
    uint16_t len = 0;
    uint8_t symbol;

    reader_be16(&bits.bytes, &len);
    for (; len > 0 && writer_left(out) > 0 && take_symbol(&tree, &bits, &symbol); len--) {
        writer_u8(out, symbol);
        count_symbol(&tree, symbol);
    }
}

/* The line that a server would tokenise. */
static void read_line(const uint8_t *data, size_t len, char line[COMMAND_LINE_MAX + 1])
{
    struct reader r = reader_of(data, len);
    struct writer w = writer_of(line, COMMAND_LINE_MAX);
    struct reader word;
    const uint8_t *plain;
    size_t plain_len;
    bool coded;

    reader_skip(&r, OOB_MARKER_LEN);
    word = r;
    /* Any other letter case is read as plain text. */
    coded = reader_left(&r) > PLAIN_LEN && reader_match(&word, "connect", strlen("connect"));
    plain_len = coded ? PLAIN_LEN : MIN(reader_left(&r), COMMAND_LINE_MAX);
    reader_take(&r, plain_len, &plain);
    writer_bytes(&w, plain, plain_len);
    if (coded)
        connect_decode(r, &w);
    line[w.len] = '\0';
    line[strcspn(line, "\n")] = '\0';
}

bool connect_qport(const uint8_t *data, size_t len, uint16_t *qport)
{
    char line[COMMAND_LINE_MAX + 1];
    struct reader r;
    struct reader userinfo;
    struct reader digits;
    uint32_t value = 0;
    uint8_t digit;

    *qport = 0;
    read_line(data, len, line);
    if (!strcasestr(line, "qport"))
        return true;
    r = reader_of(line, strlen(line));
    if (!reader_skip(&r, strlen("connect")) || !reader_match(&r, " \"", 2) ||
        !reader_until(&r, '"', &userinfo) || !info_find(userinfo, "qport", &digits))
        return false;
    while (reader_u8(&digits, &digit)) {
        if (digit < '0' || digit > '9')
            return false;
        value = value * 10 + (uint32_t)(digit - '0');
        if (value > UINT16_MAX)
            return false;
    }
    *qport = (uint16_t)value;
    return true;
}
