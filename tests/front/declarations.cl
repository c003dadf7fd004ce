/* Declarations that Clang accepts. Its own assertions check this file. */
#define CHECK(condition) _Static_assert(condition, #condition)

enum big { LOW = 1, HIGH = 0xF000000000000001UL, HIGHER };
CHECK(sizeof(enum big) == 8 && (enum big)(-1) > 0 && HIGHER == 0xF000000000000002UL);
CHECK(sizeof LOW == 4 && sizeof HIGH == 8 && HIGH > 0);
enum mixed { BELOW = -2, NEXT, ZERO, WIDE = 0x80000000 };
CHECK(NEXT == -1 && ZERO == 0 && sizeof WIDE == 8 && -WIDE < 0);
enum { LEAST = LONG_MIN, MOST = LONG_MAX };
CHECK(LEAST < 0 && MOST == LONG_MAX);
enum small : uchar { FIRST, LAST = 255 };
enum : short { NEGATIVE = -1 };
CHECK(sizeof(enum small) == 1 && sizeof LAST == 1 && sizeof NEGATIVE == 2 && NEGATIVE < 0);

enum later;
typedef enum named_early early;
enum sized : short;
void takes(early a, enum sized b, enum pointed *c);
enum later { MINUS = -1 };
enum named_early { EARLY };
enum sized : short { SIZED };
CHECK((enum later)(-1) < 0 && sizeof(early) == 4 && sizeof(enum sized) == 2);

extern constant int completed[];
extern constant int completed[2];
CHECK(sizeof completed == 8);

struct aligned {
    char a;
    _Alignas(16) char b;
    _Alignas(long) _Alignas(0) char c;
    _Static_assert(1, "among members");
};
CHECK(sizeof(struct aligned) == 32 && _Alignof(struct aligned) == 16);

struct empty {};
union nothing {};
struct holder { char a; struct empty e, several[3]; char b; };
CHECK(sizeof(struct empty) == 0 && sizeof(union nothing) == 0 && sizeof(struct holder) == 2);
struct flexible { char count; int items[]; };
struct zero { char count; short items[0]; };
CHECK(sizeof(struct flexible) == 4 && sizeof(struct zero) == 2);

typedef float quad __attribute__((vector_size(16)));
CHECK(sizeof(quad) == 16);
__extension__ typedef __UINT16_TYPE__ u16;
CHECK(sizeof(u16) == 2 && sizeof(__SIZE_TYPE__) == __SIZEOF_SIZE_T__);
CHECK(sizeof(global int *) == __SIZEOF_POINTER__ && __INT_MAX__ == INT_MAX);
CHECK(__OPENCL_C_VERSION__ < CL_VERSION_2_0 && CL_VERSION_2_0 < CL_VERSION_3_0);

int elsewhere(int x);
extern constant int absent;
static int unused(int x) { return elsewhere(x) + absent; }

constant struct empty no_bytes = {};
constant struct holder held = {1, {}, {}, 2};
constant struct flexible headed = {3};
static struct empty pass(struct empty e) { return e; }

kernel void k(global struct flexible *list, global struct empty *none) {
    _Static_assert(sizeof *none == 0, "in a block");
    extern constant int later;
    struct empty a = {}, b = pass(a), many[4];
    struct holder h = held;
    struct flexible head = *list;
    local struct empty shared;
    many[list->count] = b;
    none[1] = no_bytes;
    shared = a;
    list->items[1] = later + h.b + head.count + headed.count;
}
constant int later = 4;
