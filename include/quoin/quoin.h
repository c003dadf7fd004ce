/* quoin.h: write a kernel once, in C, and run it on Metal, CUDA or the CPU.
 *
 * Results are as if every call had run alone, in the order in which the calls were made,
 * whichever streams they named. A read gives the right bytes or the root cause; docs/failures.md
 * lists the exceptions.
 *
 * - Objects are opaque, reference-counted and usable from any thread. Release them in any order:
 *   each keeps alive what it needs. Every _retain returns its argument, and accepts NULL. Only a
 *   profile is not counted: it has one owner, who ends or abandons it.
 * - A zero field means the default, and a NULL descriptor means all defaults. The reserved tail
 *   of a struct must be zero. What a descriptor points to is not used after the call, except for
 *   callbacks, their user data and imported memory.
 * - Calls that make a program, kernel, buffer or marker return an object that may carry a failure.
 *   They return NULL only when the host is out of memory, and every call accepts that NULL as
 *   such a failure.
 * - Calls that enqueue return a code that may be ignored: their outputs carry the failure too.
 * - Calls that observe return an error, which the caller releases. NULL is success.
 * - Later releases only add: calls, enumerators, bits, and fields in place of a reserved tail. So
 *   name the fields in initializers, and expect codes and bits that are not listed here.
 */
#ifndef QUOIN_QUOIN_H
#define QUOIN_QUOIN_H

#include <quoin/buffer.h>
#include <quoin/cache.h>
#include <quoin/device.h>
#include <quoin/error.h>
#include <quoin/image.h>
#include <quoin/interop.h>
#include <quoin/launch.h>
#include <quoin/macros.h>
#include <quoin/memory.h>
#include <quoin/ops.h>
#include <quoin/profile.h>
#include <quoin/program.h>
#include <quoin/stream.h>
#include <quoin/transfer.h>
#include <quoin/tune.h>
#include <quoin/types.h>

#endif
