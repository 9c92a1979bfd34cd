#include "coordinator/output/sink.h"

[[nodiscard]] static bool write_unbuffered(sumac_output_sink *sink, sumac_text bytes, sumac_error *err)
{
    if (!bytes.len)
        return true;
    return sink->compressor ? sink->compressor->write(sink->compressor_state, bytes, sink->file, err)
                            : file_write(sink->file, bytes, err);
}

[[nodiscard]] static bool flush_pending(sumac_output_sink *sink, sumac_error *err)
{
    sumac_text pending = buffer_get_text(&sink->pending);
    sink->pending.len = 0;
    return write_unbuffered(sink, pending, err);
}

bool sink_flush_if_full(sumac_output_sink *sink, sumac_error *err)
{
    return sink->pending.len < 256 * KIB || flush_pending(sink, err);
}

bool sink_write(sumac_output_sink *sink, sumac_text bytes, sumac_error *err)
{
    return flush_pending(sink, err) && write_unbuffered(sink, bytes, err);
}

bool sink_commit(sumac_output_sink *sink, sumac_error *err)
{
    return flush_pending(sink, err) &&
           (!sink->compressor || sink->compressor->finish(sink->compressor_state, sink->file, err)) &&
           file_commit(sink->file, err);
}

void sink_free(sumac_output_sink *sink)
{
    if (sink->compressor_state)
        sink->compressor->destroy(sink->compressor_state);
    file_destroy(&sink->file);
    buffer_free(&sink->pending);
}
