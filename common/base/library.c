#include "common/base/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

/* The layout of every LIBRARY_TABLE. */
typedef struct {
    atomic_bool is_loaded;
    void *functions[];
} function_table;

static bool resolve_symbols(function_table *table, const char *const *names, const char *soname)
{
    void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return false;
    for (size_t i = 0; names[i]; i++) {
        void *address = dlsym(library, names[i]);
        if (!address)
            return false;
        memcpy(&table->functions[i], &address, sizeof address);
    }
    table->is_loaded = true;
    return true;
}

bool library_bind_functions(void *table, const char *const *names, const char *soname, const char *package,
                            sumac_error *err)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    bool ok = ((function_table *)table)->is_loaded || resolve_symbols(table, names, soname);
    pthread_mutex_unlock(&mutex);
    if (ok)
        return true;
    sumac_fail(err, SUMAC_EDATA, nullptr, "cannot load a library: %s", dlerror());
    return sumac_set_hint(err, "Install %s.", package);
}

void library_load_all(void)
{
    extern const char *const sonames_start[] __asm__("__start_sumac_sonames");
    extern const char *const sonames_end[] __asm__("__stop_sumac_sonames");
    for (const char *const *soname = sonames_start; soname != sonames_end; soname++)
        dlopen(*soname, RTLD_LAZY | RTLD_LOCAL);
}
