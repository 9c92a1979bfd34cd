/* Recovers the binary values of a FLOAT or DOUBLE column from their shortest decimals. */
#include "common/expr/kernel.h"
#include "common/value/binary_float.h"

static inline int64_t convert_row(const sumac_call *call, size_t i)
{
    return number_to_double_word(call_get_word(call, 0, i), (size_t)call->node->function->variant);
}

WORD_KERNEL(eval_double_bits, convert_row)

const sumac_function double_bits_functions[] = {
    {{"float bits"}, "n", TYPE_DOUBLE_BITS, eval_double_bits, .variant = sizeof(float)},
    {{"double bits"}, "n", TYPE_DOUBLE_BITS, eval_double_bits, .variant = sizeof(double)},
    {.signature = nullptr},
};
