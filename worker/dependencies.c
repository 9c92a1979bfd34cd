#include "worker/dependencies.h"

#include "common/base/library.h"
#include "common/base/text.h"

#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

/* Every host has its own glibc, whose libraries must match its dynamic loader. */
static bool is_glibc_library(const char *path)
{
    static const char *const prefixes[] = {"ld-linux",     "linux-vdso.", "libc.so",      "libm.so",
                                           "libmvec.so",   "libdl.so",    "librt.so",     "libanl.so",
                                           "libresolv.so", "libutil.so",  "libpthread.so"};
    for (size_t i = 0; i < countof(prefixes); i++)
        if (text_starts_with(text_from_string(basename(path)), text_from_string(prefixes[i])))
            return true;
    return false;
}

/* Returns the address that the dynamic section's entry `tag` refers to, or NULL. */
static const char *find_dynamic_address(const struct link_map *object, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = object->l_ld; entry->d_tag != DT_NULL; entry++) {
        ElfW(Addr) address = entry->d_un.d_ptr;
        /* The loader relocates some entries in place, and leaves the others as offsets. */
        if (entry->d_tag == tag) // NOLINTNEXTLINE(performance-no-int-to-ptr)
            return (const char *)(address < object->l_addr ? address + object->l_addr : address);
    }
    return nullptr;
}

/* Returns the largest N among the symbol versions GLIBC_2.N that `object` requires. */
static unsigned long get_required_glibc_minor(const struct link_map *object)
{
    static const char prefix[] = "GLIBC_2.";
    const char *strings = find_dynamic_address(object, DT_STRTAB);
    unsigned long max_minor = 0;
    for (const char *cursor = find_dynamic_address(object, DT_VERNEED); cursor && strings;) {
        const ElfW(Verneed) *library = (const void *)cursor;
        const char *version_cursor = cursor + library->vn_aux;
        for (size_t i = 0; i < library->vn_cnt; i++) {
            const ElfW(Vernaux) *version = (const void *)version_cursor;
            const char *name = strings + version->vna_name;
            unsigned long minor =
                strncmp(name, prefix, strlen(prefix)) == 0 ? strtoul(name + strlen(prefix), nullptr, 10) : 0;
            max_minor = MAX(max_minor, minor);
            version_cursor += version->vna_next;
        }
        cursor = library->vn_next ? cursor + library->vn_next : nullptr;
    }
    return max_minor;
}

bool dependencies_print(sumac_error *err)
{
    char program_path[PATH_MAX];
    if (!realpath("/proc/self/exe", program_path))
        return sumac_fail_errno(err, nullptr, "cannot resolve /proc/self/exe");
    library_load_all();
    unsigned long max_minor = 0;
    for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next) {
        if (is_glibc_library(object->l_name))
            continue;
        puts(*object->l_name ? object->l_name : program_path);
        unsigned long minor = get_required_glibc_minor(object);
        max_minor = MAX(max_minor, minor);
    }
    printf("2.%lu\n", max_minor);
    return true;
}
