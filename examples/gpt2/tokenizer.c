/* tokenizer.c: GPT-2's byte-pair encoding.
 *
 * A pattern cuts the text into words. A word starts as its bytes, and of all neighbouring pieces
 * the pair of the lowest rank is merged, again and again. The files spell each byte as a character
 * that can be printed. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <limits.h>
#include <pcre2.h>
#include <string.h>
#include <unistd.h>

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

static void add_merge(tokenizer *t, const char *pair, size_t size) {
    json_t *rank = json_integer((json_int_t)json_object_size(t->ranks));
    if (!pair || !memchr(pair, ' ', size) || memchr(pair, 0, size) ||
        json_object_setn_new(t->ranks, pair, size, rank) != 0)
        die("merge %zu of the tokenizer is not two tokens", json_object_size(t->ranks) + 1);
}

static void read_one_file(tokenizer *t, const char *name) {
    json_t *root = read_json(name), *merges, *merge;
    if (json_unpack(root, "{s:{s:O, s:o}}", "model", "vocab", &t->ids, "merges", &merges) != 0)
        die("%s has no vocabulary and merges", name);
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
    free(is_made);
}

tokenizer tokenizer_load(const char *folder, size_t count) {
    tokenizer t = {.ranks = json_object(), .spellings = allocate(count, sizeof *t.spellings)};
    if (access(path_in(folder, "tokenizer.json").text, F_OK) == 0)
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
    free(t->spellings);
}

/* A word's piece reaches up to the next one's start. Its rank is that of their pair. */
typedef struct piece {
    const char *start;
    json_int_t rank;
} piece;

static void rank_pair(const tokenizer *t, piece *p, const piece *end) {
    char pair[MAX_PAIR_BYTES];
    p->rank = LLONG_MAX;
    if (p + 1 == end)
        return;
    snprintf(pair, sizeof pair, "%.*s %.*s", (int)(p[1].start - p[0].start), p[0].start,
             (int)(p[2].start - p[1].start), p[1].start);
    if (json_object_get(t->ranks, pair))
        p->rank = json_integer_value(json_object_get(t->ranks, pair));
}

static size_t encode_word(const tokenizer *t, const char *word, size_t count, int32_t *tokens) {
    char *spelled = allocate(count, 2), *next = spelled;
    piece *pieces = allocate(count + 1, sizeof *pieces);
    for (size_t i = 0; i < count; next += spell((unsigned char)word[i++], next))
        pieces[i].start = next;
    pieces[count].start = next;
    for (size_t i = 0; i < count; i++)
        rank_pair(t, &pieces[i], pieces + count);
    for (;;) {
        size_t best = 0;
        for (size_t i = 1; i < count; i++)
            best = pieces[i].rank < pieces[best].rank ? i : best;
        if (pieces[best].rank == LLONG_MAX)
            break;
        memmove(&pieces[best + 1], &pieces[best + 2], (--count - best) * sizeof *pieces);
        rank_pair(t, &pieces[best], pieces + count);
        rank_pair(t, &pieces[best - (best > 0)], pieces + count);
    }
    for (size_t i = 0; i < count; i++) {
        int size = (int)(pieces[i + 1].start - pieces[i].start);
        json_t *id = json_object_getn(t->ids, pieces[i].start, (size_t)size);
        if (!id)
            die("the vocabulary lacks '%.*s'", size, pieces[i].start);
        tokens[i] = (int32_t)json_integer_value(id);
    }
    free(pieces);
    free(spelled);
    return count;
}

size_t tokenizer_encode(const tokenizer *t, const char *text, int32_t *tokens) {
    int error;
    size_t count = 0, at;
    pcre2_code *words = pcre2_compile((PCRE2_SPTR)word_pattern, PCRE2_ZERO_TERMINATED,
                                      PCRE2_UTF | PCRE2_UCP, &error, &at, NULL);
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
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
    return count;
}

void tokenizer_print(const tokenizer *t, int32_t token) {
    if (!t->spellings[token])
        die("the model chose token %d, which the vocabulary lacks", (int)token);
    for (const char *rest = t->spellings[token]; *rest;) {
        char spelled[2];
        unsigned byte = 0;
        while (byte < 256 && strncmp(rest, spelled, spell(byte, spelled)) != 0)
            byte++;
        putchar(byte < 256 ? (int)byte : *rest);
        rest += byte < 256 ? spell(byte, spelled) : 1;
    }
}
