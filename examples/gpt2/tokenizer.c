/* tokenizer.c: GPT-2's byte-pair encoding.
 *
 * A pattern cuts the text into words. A word starts as its bytes, and of all neighbouring pieces
 * the pair of the lowest rank is merged, again and again. The files spell each byte as a character
 * that can be printed. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <limits.h>
#include <pcre2.h>
#include <string.h>

#include "gpt2.h"

enum { MAX_PAIR_BYTES = 1024 };

static const char end_of_text[] = "<|endoftext|>";
static const char word_pattern[] =
    "'(?:[stmd]|re|ve|ll)| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";

/* Writes the byte's character in UTF-8, and returns its length. The bytes that cannot be printed
 * take the code points from 256 on, in order. */
static size_t spell(unsigned byte, char *to) {
    unsigned code = byte <= 32 ? 256 + byte : byte >= 127 && byte <= 160 ? 162 + byte : byte;
    code = byte == 173 ? 323 : code;
    to[0] = (char)(code < 128 ? code : 0xc0 | code >> 6);
    to[1] = (char)(0x80 | (code & 63));
    return code < 128 ? 1 : 2;
}

/* Of a pair that is listed twice, the later rank counts. */
static void add_merge(tokenizer *t, const char *pair, size_t size) {
    json_int_t rank = (json_int_t)t->merge_count++;
    if (size > MAX_PAIR_BYTES)
        die("merge %zu of the tokenizer passes the limit of %d bytes", t->merge_count,
            MAX_PAIR_BYTES);
    if (size < 3 || !memchr(pair + 1, ' ', size - 2) || *pair == ' ' || memchr(pair, 0, size) ||
        json_object_setn_new(t->ranks, pair, size, json_integer(rank)) != 0)
        die("merge %zu of the tokenizer is not two tokens in UTF-8", t->merge_count);
}

static void read_one_file(tokenizer *t, const char *name) {
    json_t *root = read_json(name), *merges, *merge;
    if (json_unpack(root, "{s:{s:O, s:o}}", "model", "vocab", &t->ids, "merges", &merges) != 0)
        die("%s has no vocabulary and merges", name);
    if (json_is_object(json_object_get(root, "normalizer")) ||
        json_is_true(json_object_get(json_object_get(root, "pre_tokenizer"), "add_prefix_space")))
        die("%s changes the text first, with a normalizer or add_prefix_space", name);
    size_t i;
    json_array_foreach(merges, i, merge) {
        const char *left, *right;
        bool is_split = json_unpack(merge, "[ss!]", &left, &right) == 0;
        json_t *pair = is_split ? json_sprintf("%s %s", left, right) : json_incref(merge);
        add_merge(t, json_string_value(pair), json_string_length(pair));
        json_decref(pair);
    }
    json_decref(root);
}

static void read_two_files(tokenizer *t, const char *folder) {
    t->ids = read_json(path_in(folder, "vocab.json").text);
    size_t size;
    const char *text = read_text(path_in(folder, "merges.txt").text, &size);
    for (size_t begin = 0, end = 0; begin < size; begin = ++end) {
        while (end < size && text[end] != '\n' && text[end] != '\r')
            end++;
        size_t last = end;
        while (last > begin && (text[last - 1] == ' ' || text[last - 1] == '\t'))
            last--;
        if (last > begin && (begin > 0 || last < 8 || memcmp(text, "#version", 8) != 0))
            add_merge(t, text + begin, last - begin);
    }
}

/* The files must agree: each merge makes a token, and each token is a byte, the result of a merge,
 * or special, as in <|endoftext|>. */
static void check_merges(const tokenizer *t, size_t count) {
    bool *is_made = allocate(count, sizeof *is_made);
    char joined[MAX_PAIR_BYTES];
    const char *pair;
    json_t *rank, *id;
    json_object_foreach(t->ranks, pair, rank) {
        size_t left = strcspn(pair, " ");
        snprintf(joined, sizeof joined, "%.*s%s", (int)left, pair, pair + left + 1);
        if (!(id = json_object_get(t->ids, joined)))
            die("the tokenizer is damaged: the merge '%.60s' makes no token", pair);
        is_made[json_integer_value(id)] = true;
    }
    for (unsigned byte = 0; byte < 256; byte++)
        if ((id = json_object_getn(t->ids, joined, spell(byte, joined))))
            is_made[json_integer_value(id)] = true;
    for (size_t i = 0; i < count; i++)
        if (t->spellings[i] && !is_made[i] && !strchr("<[", *t->spellings[i]))
            die("the tokenizer is damaged: no merge makes the token '%.60s'", t->spellings[i]);
    deallocate(is_made);
}

tokenizer tokenizer_load(const char *folder, size_t count) {
    tokenizer t = {.ranks = json_object(), .spellings = allocate(count, sizeof *t.spellings)};
    if (file_exists(path_in(folder, "tokenizer.json").text))
        read_one_file(&t, path_in(folder, "tokenizer.json").text);
    else
        read_two_files(&t, folder);
    const char *spelling;
    json_t *id;
    json_object_foreach(t.ids, spelling, id) {
        if (!json_is_integer(id) || (size_t)json_integer_value(id) >= count)
            die("the token '%.40s' has no id below the model's %zu", spelling, count);
        if (t.spellings[json_integer_value(id)])
            die("the tokenizer is damaged: '%.40s' has another token's id", spelling);
        t.spellings[json_integer_value(id)] = spelling;
    }
    check_merges(&t, count);
    return t;
}

void tokenizer_release(tokenizer *t) {
    json_decref(t->ids);
    json_decref(t->ranks);
    deallocate(t->spellings);
}

/* A word has a piece for each byte, and one that marks its end. Merging takes a piece off the list.
 * The rest reach up to the next one's start, and have the rank of their pair. */
typedef struct piece {
    const char *start;
    size_t previous, next;
    json_int_t rank;
} piece;

/* `best` is a tournament tree, whose leaf count + i is piece i. Node 1 has the pair to merge next.
 */
typedef struct word {
    piece *pieces;
    size_t count, *best;
} word;

static void set_rank(const word *w, size_t i, json_int_t rank) {
    w->pieces[i].rank = rank;
    w->best[w->count + i] = i;
    for (size_t node = (w->count + i) / 2; node; node /= 2) {
        size_t a = w->best[2 * node], b = w->best[2 * node + 1];
        json_int_t first = w->pieces[a].rank, second = w->pieces[b].rank;
        w->best[node] = first < second || (first == second && a < b) ? a : b;
    }
}

static void rank_pair(const tokenizer *t, const word *w, size_t i) {
    const piece *left = &w->pieces[i], *right = &w->pieces[left->next];
    const char *end = w->pieces[right->next].start;
    json_t *rank = NULL;
    if (left->next < w->count && end - left->start < MAX_PAIR_BYTES) {
        char pair[MAX_PAIR_BYTES + 1];
        snprintf(pair, sizeof pair, "%.*s %.*s", (int)(right->start - left->start), left->start,
                 (int)(end - right->start), right->start);
        rank = json_object_get(t->ranks, pair);
    }
    set_rank(w, i, rank ? json_integer_value(rank) : LLONG_MAX);
}

static void merge_pieces(const tokenizer *t, const word *w) {
    for (size_t i = 0; i < w->count; i++)
        rank_pair(t, w, i);
    while (w->pieces[w->best[1]].rank != LLONG_MAX) {
        size_t kept = w->best[1], gone = w->pieces[kept].next, after = w->pieces[gone].next;
        w->pieces[kept].next = after;
        w->pieces[after].previous = kept;
        set_rank(w, gone, LLONG_MAX);
        rank_pair(t, w, kept);
        if (kept > 0)
            rank_pair(t, w, w->pieces[kept].previous);
    }
}

static size_t encode_word(const tokenizer *t, const char *text, size_t size, int32_t *tokens) {
    char *spelled = allocate(size, 2), *next = spelled;
    word w = {allocate(size + 1, sizeof *w.pieces), size, allocate(2 * size, sizeof *w.best)};
    for (size_t i = 0; i < size; next += spell((unsigned char)text[i++], next))
        w.pieces[i] = (piece){next, i - 1, i + 1, LLONG_MAX};
    w.pieces[size].start = next;
    merge_pieces(t, &w);
    size_t count = 0;
    for (const piece *p = w.pieces; p < w.pieces + size; p = &w.pieces[p->next]) {
        size_t length = (size_t)(w.pieces[p->next].start - p->start);
        json_t *id = json_object_getn(t->ids, p->start, length);
        if (!id)
            die("the vocabulary lacks '%.*s'", (int)length, p->start);
        tokens[count++] = (int32_t)json_integer_value(id);
    }
    deallocate(w.best);
    deallocate(w.pieces);
    deallocate(spelled);
    return count;
}

static void *allocate_for_pcre(size_t size, void *unused) {
    (void)unused;
    return allocate(size, 1);
}

static void deallocate_for_pcre(void *memory, void *unused) {
    (void)unused;
    deallocate(memory);
}

size_t tokenizer_encode(const tokenizer *t, const char *text, int32_t *tokens) {
    int error;
    size_t count = 0, at;
    pcre2_general_context *memory =
        pcre2_general_context_create(allocate_for_pcre, deallocate_for_pcre, NULL);
    pcre2_compile_context *context = pcre2_compile_context_create(memory);
    pcre2_code *words = pcre2_compile((PCRE2_SPTR)word_pattern, PCRE2_ZERO_TERMINATED,
                                      PCRE2_UTF | PCRE2_UCP, &error, &at, context);
    pcre2_match_data *match = pcre2_match_data_create(1, memory);
    json_t *special = json_object_get(t->ids, end_of_text);
    while (*text) {
        const char *found = special ? strstr(text, end_of_text) : NULL;
        const char *end = found ? found : strchr(text, 0);
        for (at = 0; text + at < end; at = pcre2_get_ovector_pointer(match)[1]) {
            if (pcre2_match(words, (PCRE2_SPTR)text, (size_t)(end - text), at,
                            at ? PCRE2_NO_UTF_CHECK : 0, match, NULL) < 0)
                die("the prompt is not UTF-8");
            count +=
                encode_word(t, text + at, pcre2_get_ovector_pointer(match)[1] - at, tokens + count);
        }
        if (found)
            tokens[count++] = (int32_t)json_integer_value(special);
        text = found ? found + strlen(end_of_text) : end;
    }
    pcre2_match_data_free(match);
    pcre2_code_free(words);
    pcre2_compile_context_free(context);
    pcre2_general_context_free(memory);
    return count;
}

void tokenizer_print(const tokenizer *t, int32_t token, FILE *to) {
    if (!t->spellings[token])
        die("the model chose token %d, which the vocabulary lacks", (int)token);
    for (const char *rest = t->spellings[token]; *rest;) {
        char spelled[2];
        unsigned byte = 0;
        while (byte < 256 && strncmp(rest, spelled, spell(byte, spelled)) != 0)
            byte++;
        fputc(byte < 256 ? (int)byte : *rest, to);
        rest += byte < 256 ? spell(byte, spelled) : 1;
    }
}
