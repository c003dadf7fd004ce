/* fail.c: fails buffers for a library on Quoin that refuses a call. */
#include "runtime/core/reserved.h"
#include "runtime/transfer/transfer.h"

static quoin_error *cause_of(const quoin_failure_desc *desc) {
    if (desc->code <= QUOIN_OK || desc->code > QUOIN_CANCELLED || !desc->message)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "quoin_stream_fail needs the code of a failure, and a message");
    quoin_error *error = QUOIN_CHECK_RESERVED(desc, "quoin_failure_desc");
    return error ? error : quoin_error_create(desc->code, "%s", desc->message);
}

quoin_code quoin_stream_fail(quoin_stream *stream, const quoin_failure_desc *desc) {
    static const quoin_failure_desc defaults;
    desc = desc ? desc : &defaults;
    quoin_error *error = cause_of(desc);
    quoin_code code = quoin_error_code(error);
    quoin_failure *failure = quoin_stream_root_cause(stream, error);
    if (desc->outputs && !(stream && stream->dry_run))
        for (size_t i = 0; i < desc->output_count; i++)
            quoin_transfer_fail(desc->outputs[i], 0, SIZE_MAX, failure);
    quoin_stream_report(stream, failure);
    return code;
}
