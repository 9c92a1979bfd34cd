/* The IN operator on lists whose items are too many to become nodes of an expression pool. */
#pragma once

#include "common/expr/expr.h"

typedef struct sumac_list_packer sumac_list_packer;

/* Starts a list whose items are compared with `value`. Borrows `exprs`. */
sumac_list_packer *list_packer_new(sumac_expr_pool *exprs, sumac_expr value);
/* Frees `*packer` and sets it to NULL. */
void list_packer_destroy(sumac_list_packer **packer);

/* Returns a temporary pool for the next items, and destroys the previous one. */
sumac_expr_pool *list_packer_reset_item_pool(sumac_list_packer *packer);
/* Adds `item`, a constant of the temporary pool. */
[[nodiscard]] bool list_packer_add_item(sumac_list_packer *packer, sumac_expr item, sumac_error *err);
/* Adds `condition OR value IN (items)` to the packer's pool, and stores it in `*condition`. */
[[nodiscard]] bool list_packer_finish(sumac_list_packer *packer, sumac_expr *condition, sumac_error *err);

/* Converts the constant `item` to the type in which it is compared with `value`. Private to common/expr. */
struct sumac_expr_binder;
sumac_expr bind_list_item(struct sumac_expr_binder *binder, sumac_expr value, sumac_expr item);
