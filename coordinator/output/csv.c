/* CSV and TSV output. The header is written with the first rows, so a job that fails early prints nothing. */
#include "coordinator/output/format.h"

[[nodiscard]] static bool write_rows(sumac_result *result, sumac_encoding encoding, sumac_text rows,
                                     sumac_error *err)
{
    if (!result->has_rows)
        encode_header(&result->schema, encoding, &result->sink.pending);
    return sink_write(&result->sink, rows, err);
}

[[nodiscard]] static bool write_csv(sumac_result *result, sumac_text rows, sumac_error *err)
{
    return write_rows(result, ENCODING_CSV, rows, err);
}

[[nodiscard]] static bool finish_csv(sumac_result *result, sumac_error *err)
{
    return write_csv(result, TEXT(""), err);
}

[[nodiscard]] static bool write_tsv(sumac_result *result, sumac_text rows, sumac_error *err)
{
    return write_rows(result, ENCODING_TSV, rows, err);
}

[[nodiscard]] static bool finish_tsv(sumac_result *result, sumac_error *err)
{
    return write_tsv(result, TEXT(""), err);
}

const sumac_output_format output_csv = {.name = "csv",
                                        .extensions = {".csv"},
                                        .encoding = ENCODING_CSV,
                                        .write = write_csv,
                                        .finish = finish_csv};

const sumac_output_format output_tsv = {.name = "tsv",
                                        .extensions = {".tsv", ".tab"},
                                        .encoding = ENCODING_TSV,
                                        .write = write_tsv,
                                        .finish = finish_tsv};
