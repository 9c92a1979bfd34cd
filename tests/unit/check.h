/* An assertion for the loops of property tests. */
#pragma once

#include <criterion/criterion.h>

/*
 * Asserts `condition` without reporting success. cr_assert reports each success, which is too slow in a loop.
 */
#define CHECK(condition, ...)                                                                                \
    do {                                                                                                     \
        if (!(condition))                                                                                    \
            cr_assert_fail(__VA_ARGS__);                                                                     \
    } while (0)
