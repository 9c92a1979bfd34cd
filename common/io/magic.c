#include "common/io/magic.h"

#define MAGIC(literal) {literal, sizeof(literal) - 1}
#define UNSUPPORTED(description, advice) {.kind = MAGIC_UNSUPPORTED, .name = (description), .hint = (advice)}
#define COMPRESSED(constructor) {.kind = MAGIC_COMPRESSED, .create_decoder = (constructor)}

static const char EXPORT_HINT[] = "Export it as CSV first.";
static const char DECOMPRESS_HINT[] = "Decompress it first.";

static const struct {
    sumac_text bytes;
    sumac_file_magic format;
} magic_numbers[] = {
    {MAGIC("\x1f\x8b"), COMPRESSED(decoder_new_gzip)},
    {MAGIC("\x28\xb5\x2f\xfd"), COMPRESSED(decoder_new_zstd)},
    {MAGIC("\3757zXZ\0"), COMPRESSED(decoder_new_xz)},
    {MAGIC("\x04\x22\x4d\x18"), COMPRESSED(decoder_new_lz4)},
    {MAGIC("\xef\xbb\xbf"), {.kind = MAGIC_UTF8_BOM}},
    {MAGIC("\xff\xfe\0\0"), {.kind = MAGIC_OTHER_BOM, .name = "UTF-32LE"}},
    {MAGIC("\0\0\xfe\xff"), {.kind = MAGIC_OTHER_BOM, .name = "UTF-32BE"}},
    {MAGIC("\xff\xfe"), {.kind = MAGIC_OTHER_BOM, .name = "UTF-16LE"}},
    {MAGIC("\xfe\xff"), {.kind = MAGIC_OTHER_BOM, .name = "UTF-16BE"}},
    {MAGIC("PK\3\4"),
     {.kind = MAGIC_ZIP, .name = "a compressed zip archive or workbook", .hint = DECOMPRESS_HINT}},
    {MAGIC("\xd0\xcf\x11\xe0"), UNSUPPORTED("an xls workbook or an encrypted xlsx workbook",
                                            "Save it as xlsx without a password, or as CSV.")},
    {MAGIC("7z\xbc\xaf"), UNSUPPORTED("a 7z archive", "Unpack it first.")},
    {MAGIC("\x02\x21\x4c\x18"),
     UNSUPPORTED("in the legacy format of lz4", "Pipe it in: lz4cat FILE | sumac ...")},
    {MAGIC("ARROW1\0"), UNSUPPORTED("an Arrow file", EXPORT_HINT)},
    {MAGIC("SQLite format 3\0"), UNSUPPORTED("an SQLite database", EXPORT_HINT)},
    {MAGIC("LPKSHHRH"),
     UNSUPPORTED("a journald journal", "Pipe it in: journalctl --file FILE -o json | sumac ...")},
    {MAGIC("%PDF-"), UNSUPPORTED("a PDF document", EXPORT_HINT)},
};

static bool is_skippable_zstd_frame(sumac_text bytes)
{
    return bytes.len >= 4 && (bytes.data[0] & 0xf0) == 0x50 && memcmp(bytes.data + 1, "\x2a\x4d\x18", 3) == 0;
}

static bool is_bzip2(sumac_text bytes)
{
    /* The header is followed by the magic number of a block, or of the end of an empty stream. */
    return bytes.len >= 10 && memcmp(bytes.data, "BZh", 3) == 0 &&
           (memcmp(bytes.data + 4, "1AY&SY", 6) == 0 || memcmp(bytes.data + 4, "\x17rE8P\x90", 6) == 0);
}

/* The magic number is followed by binary data, which distinguishes it from a column named PAR1 or PARENT. */
static bool is_parquet(sumac_text bytes)
{
    bool is_binary = false;
    for (size_t i = strlen("PAR1"); i < MIN(bytes.len, MAGIC_MAX_BYTES); i++)
        is_binary |= (uint8_t)bytes.data[i] < ' ' && !strchr("\t\r\n", bytes.data[i] ? bytes.data[i] : ' ');
    return is_binary && (text_starts_with(bytes, TEXT("PAR1")) || text_starts_with(bytes, TEXT("PARE")));
}

sumac_file_magic magic_detect_format(sumac_text prefix)
{
    for (size_t i = 0; i < countof(magic_numbers); i++)
        if (text_starts_with(prefix, magic_numbers[i].bytes))
            return magic_numbers[i].format;
    if (is_skippable_zstd_frame(prefix))
        return (sumac_file_magic)COMPRESSED(decoder_new_zstd);
    if (is_parquet(prefix))
        return (sumac_file_magic){
            .kind = MAGIC_PARQUET, .name = "Parquet inside a compressed file", .hint = DECOMPRESS_HINT};
    if (is_bzip2(prefix))
        return (sumac_file_magic)COMPRESSED(decoder_new_bzip2);
    return (sumac_file_magic){.kind = MAGIC_NONE};
}

bool magic_fail_unsupported(sumac_file_magic magic, sumac_error *err)
{
    return sumac_fail(err, SUMAC_EDATA, magic.hint, "the file is %s, which sumac does not read", magic.name);
}

static bool is_tar_archive(sumac_text bytes)
{
    constexpr size_t HEADER_BYTES = 512;
    constexpr size_t MAGIC_OFFSET = 257;
    return bytes.len >= HEADER_BYTES && (memcmp(bytes.data + MAGIC_OFFSET, "ustar", 6) == 0 ||
                                         memcmp(bytes.data + MAGIC_OFFSET, "ustar  ", 8) == 0);
}

bool magic_check_sample(sumac_text sample, sumac_error *err)
{
    static const sumac_file_magic tar = UNSUPPORTED("a tar archive", "Unpack it first: tar xf FILE");
    static const sumac_file_magic journal_export =
        UNSUPPORTED("in journald's export format", "Export the journal with journalctl -o json.");
    if (is_tar_archive(sample))
        return magic_fail_unsupported(tar, err);
    return !text_starts_with(sample, TEXT("__CURSOR=")) || magic_fail_unsupported(journal_export, err);
}
