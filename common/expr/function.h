/*
 * The registry of operators and scalar functions. To add a function, write a kernel and add an entry to the
 * table in the file of its family.
 *
 * A signature has one type code for each argument:
 *
 *     t  text        n  number          m  time or date      b  boolean        v  any type, unconverted
 *     a  any type, common to all `a` arguments               r  like `a`, with cells read for USE_ORDERING
 *
 * An uppercase code requires a constant. Arguments after `?` are optional, and the group after `*` repeats.
 */
#pragma once

#include "common/expr/node.h"

typedef struct sumac_expr_binder sumac_expr_binder;
typedef struct sumac_call sumac_call;

typedef void sumac_kernel_fn(const sumac_call *call);
/* Binds a call. `count` has already been checked against the signature. Returns EXPR_NONE on failure. */
typedef sumac_expr sumac_bind_fn(sumac_expr_binder *binder, const sumac_function *function,
                                 const sumac_expr *args, size_t count);

struct sumac_function {
    const char *names[4]; /* names[0] is serialized; names that contain a space are internal */
    const char *signature;
    sumac_type result_type; /* TYPE_CELL means the common type of the `a` or `r` arguments */
    sumac_kernel_fn *eval;  /* NULL if `bind` always rewrites the call to other functions */
    int variant;            /* distinguishes table entries that share a kernel or binder */
    sumac_bind_fn *bind;    /* optional: replaces bind_by_signature */
    /* Optional. Validates the constant arguments and sets node->prepared. */
    bool (*prepare)(sumac_expr_pool *exprs, sumac_expr_node *node, sumac_error *err);
    sumac_kernel_fn *eval_filter; /* optional: replaces `eval` where false and NULL are equivalent */
    bool is_lazy;                 /* the kernel evaluates its own arguments */
    bool is_syntax;               /* an operator or keyword that cannot be called by name */
};

/* Each table is terminated by an entry whose `signature` is NULL. */
extern const sumac_function logic_functions[], comparison_functions[], membership_functions[],
    arithmetic_functions[], text_functions[], like_functions[], regex_functions[], time_functions[],
    interval_functions[], format_functions[], cast_functions[], network_functions[], json_functions[],
    double_bits_functions[], packed_list_functions[];

/* Returns the function called `name`, or NULL if there is none. */
const sumac_function *function_find(sumac_text name);
[[nodiscard]] bool function_check_arg_count(const sumac_function *function, size_t arg_count,
                                            sumac_error *err);
/* Returns the lowercase type code of argument `arg_index` in the signature. */
char function_get_parameter_code(const sumac_function *function, size_t arg_index);
/* Checks the arguments of `call` against its signature, and sets call->type and call->use. */
[[nodiscard]] bool function_check_call(const sumac_expr_pool *exprs, sumac_expr_node *call, sumac_error *err);
