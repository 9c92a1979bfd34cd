/*
 * Implicit conversions, CAST, TRY_CAST, duration() and parse_size(). A cast's `variant` is true if the
 * conversion is lenient: it returns NULL instead of rejecting the row.
 */
#include "common/expr/bind.h"
#include "common/expr/coercion.h"
#include "common/expr/convert.h"
#include "common/value/order.h"
#include "common/value/quantity.h"

#include <stdlib.h>

constexpr int MAX_PRECISION = 1000;

static inline sumac_text format_value(const sumac_call *call, size_t i)
{
    sumac_vector vector = {
        .type = call_get_arg_node(call, 0)->type, .cells = call->args[0].cells, .words = call->args[0].words};
    if (type_is_text(vector.type))
        return vector.cells[i];
    vector_format(&vector, i, &call->rules->zone, &call->workspace->text);
    return call_finish_text(call);
}

/* Converts between booleans and numbers, and from a date to a time. */
static inline int64_t convert_word(const sumac_call *call, size_t i)
{
    int64_t word = call_get_word(call, 0, i);
    if (call->node->type == TYPE_NUMBER)
        return number_make_narrow(word, 0);
    return call->node->type == TYPE_BOOL ? number_get_sign(word) != 0 : word;
}

TEXT_KERNEL(eval_to_text, format_value)
WORD_KERNEL(eval_word_conversion, convert_word)

static void eval_conversion(const sumac_call *call)
{
    if (type_is_text(call_get_arg_node(call, 0)->type))
        call_parse_texts(call, call->args[0].cells, call->node->function->variant);
    else
        eval_word_conversion(call);
}

[[nodiscard]] static bool check_conversion(sumac_expr_pool *exprs, sumac_expr_node *node, sumac_error *err)
{
    sumac_type arg_type = expr_pool_get_type(exprs, node->args[0]);
    sumac_type allowed_type = node->type == TYPE_NUMBER ? TYPE_BOOL
                              : node->type == TYPE_BOOL ? TYPE_NUMBER
                                                        : TYPE_DATE;
    return type_is_text(arg_type) || arg_type == allowed_type ||
           sumac_fail(err, SUMAC_EUSAGE, nullptr, "unsupported type conversion");
}

static inline sumac_number round_to_double(const sumac_call *call, size_t i)
{
    sumac_number number = call_get_word(call, 0, i);
    bool is_round_trip_safe =
        number_is_narrow(number) && llabs(number_get_coefficient(number)) < number_powers_of_ten[15];
    if (is_round_trip_safe)
        return number_normalize(number, call->arena);
    sumac_number nearest = number_from_double(number_to_double(number), call->arena);
    if (nearest == WORD_NULL && !call->node->function->variant)
        return call_reject_word(call, i, TYPE_NUMBER, number, "is too large for a double", nullptr);
    return nearest;
}

/*
 * All three arguments have the same scale, and `min` and `max` have about the same magnitude, so wide bounds
 * contain every narrow number.
 */
static inline bool is_in_range(sumac_number number, sumac_number min, sumac_number max)
{
    if (LIKELY(number_is_narrow(number) && number_is_narrow(min) && number_is_narrow(max)))
        return number >= min && number <= max;
    if (number_is_narrow(number) && !number_is_narrow(min))
        return true;
    return number_compare(number, min) >= 0 && number_compare(number, max) <= 0;
}

/*
 * The arguments are a number and the minimum and maximum of the target type. Both bounds have the target
 * type's scale.
 */
static inline sumac_number fit_to_type(const sumac_call *call, size_t i)
{
    sumac_number number = call_get_word(call, 0, i), min = call_get_word(call, 1, i),
                 max = call_get_word(call, 2, i);
    uint32_t scale = number_get_scale(max);
    sumac_number fitted = number_round(number, (int32_t)scale, ROUND_HALF_AWAY, call->arena);
    if (number_get_scale(fitted) < scale)
        fitted = number_add(fitted, number_from_i128(0, scale, call->arena), call->arena);
    if (is_in_range(fitted, min, max))
        return fitted;
    if (call->node->function->variant)
        return WORD_NULL;
    return call_reject_word(call, i, TYPE_NUMBER, number, "is out of range for the type it is cast to",
                            "Cast it to a larger type, or use round().");
}

/* `variant` is the unit. A number without one is already in seconds or bytes. */
static inline sumac_number parse_quantity(const sumac_call *call, size_t i)
{
    sumac_text text = call_get_text(call, 0, i);
    sumac_unit unit = (sumac_unit)call->node->function->variant;
    sumac_quantity quantity;
    sumac_number_status status = quantity_parse(text, call_get_source_style(call, i), &quantity, call->arena);
    if (status == NUMBER_OK && (quantity.unit == unit || quantity.unit == UNIT_NONE))
        return quantity.value;
    if (status == NUMBER_AMBIGUOUS)
        call_reject_ambiguous(call, i, text);
    else if (!(call->has_null_tokens && cell_is_null_token(text)))
        call_reject_row(call, i, text,
                        unit == UNIT_SIZE ? "is not a size such as 512B or 1.5GiB"
                                          : "is not a duration such as 900ms or 1m30s",
                        "Extract that part with regexp_extract(), or read the text as NULL with nullif().");
    return WORD_NULL;
}

/* This and the next function find the cells that settle a column's type; see coordinator/job/type_probe.c. */
static inline int64_t gives_date_order(const sumac_call *call, size_t i)
{
    return (time_detect_date_evidence(call_get_text(call, 0, i)) & DATES_BOTH_ORDERS) != 0;
}

static inline int64_t is_nonzero_value(const sumac_call *call, size_t i)
{
    sumac_text cell = call_get_text(call, 0, i);
    sumac_quantity quantity;
    if ((cell.len == 1 && cell.data[0] == '0') || cell_is_null_token(cell))
        return false;
    bool is_number = quantity_parse(cell, NUMBER_STYLE_POINT, &quantity, call->arena) == NUMBER_OK ||
                     quantity_parse(cell, NUMBER_STYLE_COMMA, &quantity, call->arena) == NUMBER_OK;
    return !is_number || number_get_sign(quantity.value) != 0;
}

WORD_KERNEL(eval_gives_date_order, gives_date_order)
WORD_KERNEL(eval_is_nonzero_value, is_nonzero_value)
WORD_KERNEL(eval_parse_quantity, parse_quantity)
WORD_KERNEL(eval_to_double, round_to_double)
WORD_KERNEL(eval_fit_to_type, fit_to_type)

typedef enum : uint8_t {
    NUMERIC_NONE,
    NUMERIC_SIGNED,
    NUMERIC_UNSIGNED,
    NUMERIC_DECIMAL,
    NUMERIC_DOUBLE
} numeric_kind;

typedef struct {
    const char *names; /* aliases, each enclosed in commas */
    sumac_type type;
    numeric_kind kind;
    unsigned bit_width;
} sql_type;

static const sql_type sql_types[] = {
    {",varchar,text,string,char,bpchar,character,character varying,", .type = TYPE_TEXT},
    {",boolean,bool,logical,", .type = TYPE_BOOL},
    {",date,", .type = TYPE_DATE},
    {",timestamp,datetime,timestamptz,timestamp with time zone,timestamp without time zone,",
     .type = TYPE_TIME},
    {",double,double precision,float8,float,float4,real,", TYPE_NUMBER, .kind = NUMERIC_DOUBLE},
    {",decimal,numeric,dec,", TYPE_NUMBER, .kind = NUMERIC_DECIMAL},
    {",tinyint,int1,", TYPE_NUMBER, NUMERIC_SIGNED, 8},
    {",smallint,int2,int16,short,", TYPE_NUMBER, NUMERIC_SIGNED, 16},
    {",integer,int,int4,int32,signed,", TYPE_NUMBER, NUMERIC_SIGNED, 32},
    {",bigint,int8,int64,long,", TYPE_NUMBER, NUMERIC_SIGNED, 64},
    {",hugeint,int128,", TYPE_NUMBER, NUMERIC_SIGNED, 128},
    {",utinyint,uint8,", TYPE_NUMBER, NUMERIC_UNSIGNED, 8},
    {",usmallint,uint16,", TYPE_NUMBER, NUMERIC_UNSIGNED, 16},
    {",uinteger,uint32,", TYPE_NUMBER, NUMERIC_UNSIGNED, 32},
    {",ubigint,uint64,", TYPE_NUMBER, NUMERIC_UNSIGNED, 64},
};

typedef struct {
    const sql_type *type;
    unsigned long precision, scale;
} cast_target;

/* Parses "(p)", "(p, s)" or an empty string into the precision and scale of `target`. */
[[nodiscard]] static bool parse_type_modifiers(const char *modifiers, cast_target *target)
{
    if (!*modifiers)
        return true;
    char *end;
    target->precision = strtoul(modifiers + 1, &end, 10);
    end += strspn(end, " ");
    target->scale = *end == ',' ? strtoul(end + 1, &end, 10) : 0;
    return strcmp(end + strspn(end, " "), ")") == 0;
}

[[nodiscard]] static bool parse_type(sumac_expr_binder *binder, sumac_text type_name, cast_target *target)
{
    size_t name_len = strcspn(type_name.data, "(");
    sumac_text name = text_trim((sumac_text){type_name.data, name_len});
    const char *search_key = arena_printf(expr_pool_get_arena(binder->exprs), ",%.*s,", TEXT_ARG(name)).data;
    *target = (cast_target){.precision = 18, .scale = 3};
    for (size_t i = 0; i < countof(sql_types); i++)
        if (strcasestr(sql_types[i].names, search_key))
            target->type = &sql_types[i];
    if (!target->type || !parse_type_modifiers(type_name.data + name_len, target))
        return sumac_fail(
            binder->err, SUMAC_EUSAGE,
            "Cast to INTEGER, BIGINT, DECIMAL(p, s), DOUBLE, VARCHAR, DATE, TIMESTAMP or BOOLEAN.",
            "type %.*s is not supported", TEXT_ARG(type_name));
    bool has_valid_modifiers =
        target->precision >= 1 && target->precision <= MAX_PRECISION && target->scale <= target->precision;
    return has_valid_modifiers || target->type->kind != NUMERIC_DECIMAL ||
           sumac_fail(
               binder->err, SUMAC_EUSAGE, nullptr,
               "the precision of a DECIMAL must be 1 to %d, and its scale must not exceed its precision",
               MAX_PRECISION);
}

static sumac_expr bind_range_check(sumac_expr_binder *binder, sumac_expr number, cast_target target,
                                   bool is_lenient)
{
    numeric_kind kind = target.type->kind;
    uint32_t scale = kind == NUMERIC_DECIMAL ? (uint32_t)target.scale : 0;
    mpz_t min, max;
    mpz_inits(min, max, nullptr);
    if (kind == NUMERIC_DECIMAL)
        mpz_ui_pow_ui(max, 10, target.precision);
    else
        mpz_ui_pow_ui(max, 2, target.type->bit_width - (kind == NUMERIC_SIGNED));
    mpz_sub_ui(max, max, 1);
    if (kind != NUMERIC_UNSIGNED)
        mpz_ui_sub(min, 0, max);
    if (kind == NUMERIC_SIGNED)
        mpz_sub_ui(min, min, 1);

    sumac_arena *arena = expr_pool_get_arena(binder->exprs);
    sumac_expr min_literal = expr_pool_add_number(binder->exprs, number_from_mpz(min, scale, arena));
    sumac_expr max_literal = expr_pool_add_number(binder->exprs, number_from_mpz(max, scale, arena));
    mpz_clears(min, max, nullptr);
    return BIND(binder, is_lenient ? "try to fit" : "fit to type", number, min_literal, max_literal);
}

static sumac_expr bind_lenient_parse(sumac_expr_binder *binder, const sumac_expr_node *text, sumac_type type)
{
    sumac_use use = type == TYPE_NUMBER ? USE_NUMBER : type == TYPE_BOOL ? USE_CONDITION : USE_TIME;
    if (text->kind == EXPR_NODE_COLUMN)
        return expr_pool_add_column_use(binder->exprs, text, use, true);
    return BIND(binder,
                use == USE_NUMBER ? "try number"
                : use == USE_TIME ? "try time"
                                  : "try condition",
                text->id);
}

/* Converts any value to an exact number, or to NULL. */
static sumac_expr bind_try_number(sumac_expr_binder *binder, const sumac_function *, const sumac_expr *args,
                                  size_t)
{
    const sumac_expr_node *value = binder_get_node(binder, args[0]);
    return type_is_text(value->type) ? bind_lenient_parse(binder, value, TYPE_NUMBER)
                                     : BIND(binder, "try number", args[0]);
}

static sumac_expr bind_cast(sumac_expr_binder *binder, const sumac_function *function, const sumac_expr *args,
                            size_t count)
{
    const sumac_expr_node *value = binder_get_node(binder, args[0]),
                          *type_name = binder_get_node(binder, args[count - 1]);
    bool is_lenient = function->variant;
    cast_target target;
    if (!parse_type(binder, type_name->text, &target))
        return EXPR_NONE;
    sumac_type type = target.type->type;
    sumac_expr cast = value->id;
    if (is_lenient && type_is_text(value->type) && type != TYPE_TEXT)
        cast = bind_lenient_parse(binder, value, type);
    if (type == TYPE_TEXT && value->type == TYPE_TEXT && value->hints.type == COLUMN_TYPE_JSON)
        return BIND(binder, "as text", cast);
    cast = bind_as_type(binder, cast, type);
    if (target.type->kind == NUMERIC_DOUBLE)
        return BIND(binder, is_lenient ? "try double" : "as double", cast);
    return target.type->kind == NUMERIC_NONE ? cast : bind_range_check(binder, cast, target, is_lenient);
}

const sumac_function cast_functions[] = {
    {{"cast"}, "vT", .bind = bind_cast, .is_syntax = true},
    {{"try_cast"}, "vT", .variant = true, .bind = bind_cast, .is_syntax = true},
    {{"as text"}, "v", TYPE_TEXT, .eval = eval_to_text},
    {{"as number"}, "v", TYPE_NUMBER, eval_conversion, .prepare = check_conversion},
    {{"as time"}, "v", TYPE_TIME, eval_conversion, .prepare = check_conversion},
    {{"as condition"}, "v", TYPE_BOOL, eval_conversion, .prepare = check_conversion},
    {{"as double"}, "n", TYPE_NUMBER, .eval = eval_to_double},
    {{"fit to type"}, "nNN", TYPE_NUMBER, .eval = eval_fit_to_type},
    {{"try number"}, "t", TYPE_NUMBER, eval_conversion, .variant = true},
    {{"try as number"}, "v", .bind = bind_try_number},
    {{"try time"}, "t", TYPE_TIME, eval_conversion, .variant = true},
    {{"try condition"}, "t", TYPE_BOOL, eval_conversion, .variant = true},
    {{"try double"}, "n", TYPE_NUMBER, eval_to_double, .variant = true},
    {{"try to fit"}, "nNN", TYPE_NUMBER, eval_fit_to_type, .variant = true},
    {{"duration"}, "t", TYPE_NUMBER, eval_parse_quantity, .variant = UNIT_DURATION},
    {{"parse_size"}, "t", TYPE_NUMBER, eval_parse_quantity, .variant = UNIT_SIZE},
    {{"gives date order"}, "t", TYPE_BOOL, .eval = eval_gives_date_order},
    {{"is nonzero value"}, "t", TYPE_BOOL, .eval = eval_is_nonzero_value},
    {{"whole date"}, "m", TYPE_DATE, .eval = eval_whole_date},
    {{"check rank"}, "r", TYPE_CELL, eval_rank_check, .prepare = prepare_rank_check},
    {.signature = nullptr},
};
