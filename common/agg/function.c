#include "common/agg/function.h"

/* Each family is a file in this directory that defines a function table, terminated by an empty row. */
// clang-format off
#define FAMILIES(X) \
    X(count) X(first_position) X(approx_distinct) X(sum) X(double_sum) X(moments) X(min_max) X(quantile) \
    X(approx_quantile) X(arg_min_max) X(string_agg) X(logic) X(product) X(profile)
// clang-format on

#define DECLARE_FAMILY(family) extern const sumac_agg_function family##_aggregates[];
FAMILIES(DECLARE_FAMILY)

#define FAMILY_TABLE(family) family##_aggregates,
static const sumac_agg_function *const families[] = {FAMILIES(FAMILY_TABLE)};

const sumac_agg_function *agg_get_function(size_t index)
{
    for (size_t family_index = 0; family_index < countof(families); family_index++)
        for (const sumac_agg_function *function = families[family_index]; function->name; function++)
            if (index-- == 0)
                return function;
    return nullptr;
}

const sumac_agg_function *agg_find_function(const char *name)
{
    if (name[0] == 'p' && name[1] && !name[1 + strspn(name + 1, "0123456789")])
        name = "pNN";
    const sumac_agg_function *function;
    for (size_t i = 0; (function = agg_get_function(i)) && strcmp(function->name, name) != 0; i++)
        continue;
    return function;
}

bool fail_malformed_partial(sumac_error *err)
{
    return sumac_fail(err, SUMAC_EDATA, "Check that every worker has the same version as sumac.",
                      "a worker sent a malformed partial result");
}
