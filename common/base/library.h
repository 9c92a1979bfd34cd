/*
 * Shared libraries that are loaded on first use, because linking them would slow the start of every job.
 * `FUNCTIONS(X)` is a macro that applies X to the name of each function to bind.
 */
#pragma once

#include "common/base/error.h"

#include <stdatomic.h>

#define LIBRARY_MEMBER(function) typeof(function) *(function);
#define LIBRARY_NAME(function) #function,

/* A struct with a pointer member for each function, named like the function. */
#define LIBRARY_TABLE(FUNCTIONS)                                                                             \
    struct {                                                                                                 \
        atomic_bool is_loaded;                                                                               \
        struct {                                                                                             \
            FUNCTIONS(LIBRARY_MEMBER)                                                                        \
        };                                                                                                   \
    }

/*
 * Loads `soname`, a string literal, and fills `table`, once. Thread-safe. `package` names the library in the
 * error's hint. The linker collects the sonames in one section, for library_load_all.
 */
#define LIBRARY_LOAD(table, FUNCTIONS, soname, package, err)                                                 \
    ((table).is_loaded || ({                                                                                 \
         [[gnu::used, gnu::section("sumac_sonames")]] static const char *const registered_soname = soname;   \
         library_bind_functions(&(table), (const char *const[]){FUNCTIONS(LIBRARY_NAME) nullptr},            \
                                registered_soname, package, err);                                            \
     }))

/* Loads every installed library that a LIBRARY_LOAD in this program names. */
void library_load_all(void);

/* Implements LIBRARY_LOAD. `names` ends with a null pointer. */
[[nodiscard]] bool library_bind_functions(void *table, const char *const *names, const char *soname,
                                          const char *package, sumac_error *err);
