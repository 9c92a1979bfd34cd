#include "common/expr/function.h"

#include <ctype.h>

static const sumac_function *const families[] = {
    logic_functions, comparison_functions,  membership_functions,  arithmetic_functions,
    cast_functions,  text_functions,        like_functions,        regex_functions,
    time_functions,  interval_functions,    format_functions,      network_functions,
    json_functions,  double_bits_functions, packed_list_functions,
};

static size_t count_names(const sumac_function *function)
{
    size_t count = 0;
    while (count < countof(function->names) && function->names[count])
        count++;
    return count;
}

const sumac_function *function_find(sumac_text name)
{
    for (size_t family = 0; family < countof(families); family++)
        for (const sumac_function *function = families[family]; function->signature; function++)
            for (size_t i = 0; i < count_names(function); i++)
                if (text_equal(name, text_from_string(function->names[i])))
                    return function;
    return nullptr;
}

static bool is_callable(const sumac_function *function, const char *name)
{
    return !function->is_syntax && islower((unsigned char)name[0]) && !strchr(name, ' ');
}

const char *expr_get_function_name(size_t index)
{
    for (size_t family = 0; family < countof(families); family++)
        for (const sumac_function *function = families[family]; function->signature; function++)
            for (size_t i = 0; i < count_names(function); i++)
                if (is_callable(function, function->names[i]) && index-- == 0)
                    return function->names[i];
    return nullptr;
}

bool function_check_arg_count(const sumac_function *function, size_t arg_count, sumac_error *err)
{
    const char *name = function->names[0];
    size_t required_count = strcspn(function->signature, "?*");
    const char *optional_codes = function->signature + required_count;
    size_t optional_count = *optional_codes ? strlen(optional_codes + 1) : 0;
    const char *plural = required_count == 1 ? "" : "s";

    if (*optional_codes == '*')
        return (arg_count >= required_count && (arg_count - required_count) % optional_count == 0) ||
               sumac_fail(err, SUMAC_EUSAGE, nullptr, "%s takes at least %zu argument%s", name,
                          required_count, plural);
    if (arg_count >= required_count && arg_count <= required_count + optional_count)
        return true;
    if (optional_count)
        return sumac_fail(err, SUMAC_EUSAGE, nullptr, "%s takes %zu to %zu arguments, not %zu", name,
                          required_count, required_count + optional_count, arg_count);
    return sumac_fail(err, SUMAC_EUSAGE, nullptr, "%s takes %zu argument%s, not %zu", name, required_count,
                      plural, arg_count);
}

static unsigned char get_signature_code(const sumac_function *function, size_t arg_index)
{
    size_t required_count = strcspn(function->signature, "?*");
    if (arg_index < required_count)
        return (unsigned char)function->signature[arg_index];
    const char *optional_codes = function->signature + required_count + 1;
    return (unsigned char)optional_codes[(arg_index - required_count) % strlen(optional_codes)];
}

char function_get_parameter_code(const sumac_function *function, size_t arg_index)
{
    return (char)tolower(get_signature_code(function, arg_index));
}

static bool matches_parameter(char parameter, const sumac_expr_node *arg,
                              const sumac_expr_node *first_generic)
{
    switch (parameter) {
    case 't':
        return arg->type == TYPE_TEXT;
    case 'n':
        return arg->type == TYPE_NUMBER;
    case 'm':
        return type_is_time(arg->type);
    case 'b':
        return arg->type == TYPE_BOOL;
    case 'a':
        return arg->type == first_generic->type;
    case 'r':
        return arg->type == first_generic->type && (arg->type != TYPE_CELL || arg->use == USE_ORDERING);
    default:
        return true;
    }
}

bool function_check_call(const sumac_expr_pool *exprs, sumac_expr_node *call, sumac_error *err)
{
    const sumac_function *function = call->function;
    if (!function_check_arg_count(function, call->arg_count, err))
        return false;

    const sumac_expr_node *first_generic = nullptr;
    bool is_ordering = true;
    for (size_t i = 0; i < call->arg_count; i++) {
        const sumac_expr_node *arg = expr_pool_get_node(exprs, call->args[i]);
        char parameter = function_get_parameter_code(function, i);
        if (parameter == 'a' || parameter == 'r') {
            first_generic = first_generic ? first_generic : arg;
            is_ordering &= arg->use == USE_ORDERING;
        }
        if (!matches_parameter(parameter, arg, first_generic))
            return sumac_fail(err, SUMAC_EUSAGE, nullptr, "argument %zu of %s has the wrong type", i + 1,
                              function->names[0]);
        if (isupper(get_signature_code(function, i)) && !arg->is_constant)
            return sumac_fail(err, SUMAC_EUSAGE, nullptr, "argument %zu of %s must be a constant", i + 1,
                              function->names[0]);
    }
    call->type =
        function->result_type == TYPE_CELL && first_generic ? first_generic->type : function->result_type;
    call->use = call->type == TYPE_CELL && is_ordering ? USE_ORDERING : USE_RAW;
    return true;
}
