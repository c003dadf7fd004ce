/* The command line's reader of .npy files. What it accepts must survive being saved and read. */
#include <string.h>

#include "../../cli/npy.h"
#include "fuzz.h"
#include "scratch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    scratch_write("array.npy", data, size);
    scratch_path path = scratch_file("array.npy");
    npy_array first, second;
    if (!npy_load(path.text, &first)) {
        REQUIRE(first.size <= size && *npy_type_name(first.kind, first.item_size).text);
        REQUIRE(npy_save(path.text, &first) == EXIT_OK);
        REQUIRE(!npy_load(path.text, &second));
        REQUIRE(first.kind == second.kind && first.item_size == second.item_size);
        REQUIRE(first.rank == second.rank && first.size == second.size);
        REQUIRE(!memcmp(first.shape, second.shape, first.rank * sizeof *first.shape));
        REQUIRE(!strcmp(first.descr, second.descr) && !memcmp(first.data, second.data, first.size));
        npy_release(&second);
    }
    npy_release(&first);
    return 0;
}
