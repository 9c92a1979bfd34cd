#include "proto/plan_codec.h"

#include "common/exec/finalize/windowing.h"
#include "common/exec/operator.h"
#include "proto/plan_validation.h"

static void serialize_zone_period(sumac_codec *codec, sumac_zone_period *period)
{
    codec_serialize_i64(codec, &period->start);
    codec_serialize_i32(codec, &period->offset);
}

static void serialize_parsed_column(sumac_codec *codec, sumac_parsed_column *parsed)
{
    codec_serialize_text(codec, &parsed->name);
    CODEC_SERIALIZE_BOUNDED(codec, parsed->format, FORMAT_COUNT - 1);
    codec_require(codec, parsed->format == FORMAT_DETECT || format_is_embeddable(parsed->format));
    codec_serialize_text(codec, &parsed->format_state);
    CODEC_SERIALIZE_BOUNDED(codec, parsed->first_column, INPUT_MAX_COLUMNS);
    CODEC_SERIALIZE_BOUNDED(codec, parsed->field_count, INPUT_MAX_COLUMNS);
    CODEC_SERIALIZE_BOUNDED(codec, parsed->end_column, INPUT_MAX_COLUMNS);
    codec_serialize_bool(codec, &parsed->is_source_open_ended);
}

static bool are_parsed_columns_valid(const sumac_input_schema *schema)
{
    for (size_t i = 0; i < schema->parsed_count; i++) {
        const sumac_parsed_column *parsed = &schema->parsed[i];
        if (parsed->format == FORMAT_DETECT ||
            parsed->first_column + parsed->field_count > schema->column_count)
            return false;
        for (size_t field = 0; field < parsed->field_count; field++)
            if (schema->columns[parsed->first_column + field].name.len <= parsed->name.len)
                return false;
    }
    return schema->parsed_count <= MAX_PARSED_COLUMNS;
}

static void serialize_type_hints(sumac_codec *codec, sumac_type_hints *hints)
{
    sumac_buffer packed = {};
    if (!codec_is_reading(codec))
        pack_type_hints(&packed, hints);
    sumac_text bytes = buffer_get_text(&packed);
    codec_serialize_text(codec, &bytes);
    if (codec_is_reading(codec)) {
        sumac_cursor in = cursor_from_text(bytes);
        *hints = unpack_type_hints(&in);
        codec_require(codec, !in.has_error);
    }
    buffer_free(&packed);
}

static void serialize_declared_type(sumac_codec *codec, sumac_declared_type *declared)
{
    codec_serialize_text(codec, &declared->name);
    serialize_type_hints(codec, &declared->hints);
}

void serialize_input_options(sumac_codec *codec, sumac_input_options *options)
{
    CODEC_SERIALIZE_BOUNDED(codec, options->format, FORMAT_COUNT - 1);
    codec_serialize_optional_string(codec, &options->pattern);
    codec_require(codec, options->pattern ||
                             (options->format != FORMAT_REGEX && options->format != FORMAT_LOG_FORMAT));
    codec_serialize_optional_string(codec, &options->record_start);
    CODEC_SERIALIZE_LIST(codec, options->parsed, options->parsed_count, serialize_parsed_column);
    codec_serialize_bool(codec, &options->allows_unknown_year);
    codec_serialize_optional_string(codec, &options->encoding);
    codec_serialize_optional_string(codec, &options->sheet_name);
    codec_serialize_char(codec, &options->delimiter);
    codec_serialize_u64(codec, &options->skip_lines);
    codec_serialize_bool(codec, &options->has_header);
    codec_serialize_bool(codec, &options->no_header);
    codec_serialize_bool(codec, &options->no_quotes);
    codec_serialize_bool(codec, &options->is_ragged);
    codec_serialize_bool(codec, &options->trims_cells);
    codec_serialize_bool(codec, &options->has_footer_line_count);
    codec_serialize_u64(codec, &options->footer_line_count);
    codec_serialize_optional_string(codec, &options->records_path);
    CODEC_SERIALIZE_LIST(codec, options->query_names, options->query_name_count, codec_serialize_text);
    CODEC_SERIALIZE_LIST(codec, options->names, options->name_count, codec_serialize_text);
    CODEC_SERIALIZE_LIST(codec, options->null_tokens, options->null_token_count, codec_serialize_text);
    codec_serialize_bool(codec, &options->no_default_null_tokens);
    CODEC_SERIALIZE_LIST(codec, options->declared_types, options->declared_type_count,
                         serialize_declared_type);
    CODEC_SERIALIZE_BOUNDED(codec, options->decimal_style, NUMBER_STYLE_STRICT);
    codec_serialize_i32(codec, &options->year);
    codec_serialize_i32(codec, &options->first_month);
    codec_serialize_bool(codec, &options->skips_bad_rows);
    codec_serialize_bool(codec, &options->lists_rejects);
    CODEC_SERIALIZE_BOUNDED(codec, options->sample_halvings, SAMPLE_MAX_HALVINGS);
    CODEC_SERIALIZE_LIST(codec, options->time_rules.zone.periods, options->time_rules.zone.period_count,
                         serialize_zone_period);
    codec_serialize_optional_string(codec, &options->time_rules.date_format);
    codec_serialize_i64(codec, &options->time_rules.now);
}

static void serialize_input_column(sumac_codec *codec, sumac_input_column *column)
{
    codec_serialize_text(codec, &column->name);
    CODEC_SERIALIZE_BOUNDED(codec, column->type, TYPE_BOOL);
    codec_serialize_bool(codec, &column->is_hidden);
    if (!codec_is_reading(codec) && !column->nested_hints.len)
        codec_serialize_text(codec, &(sumac_text){"", 0});
    else
        codec_serialize_text(codec, &column->nested_hints);
    serialize_type_hints(codec, &column->hints);
}

static void serialize_input_schema(sumac_codec *codec, sumac_input_schema *schema)
{
    CODEC_SERIALIZE_BOUNDED(codec, schema->format, FORMAT_COUNT - 1);
    codec_serialize_bool(codec, &schema->is_empty);
    codec_serialize_bool(codec, &schema->is_decoded);
    codec_serialize_bool(codec, &schema->is_sequential);
    codec_serialize_bool(codec, &schema->is_open_ended);
    codec_serialize_bool(codec, &schema->is_fully_sampled);
    codec_serialize_char(codec, &schema->delimiter);
    codec_serialize_char(codec, &schema->line_end);
    codec_serialize_bool(codec, &schema->has_quotes);
    codec_serialize_bool(codec, &schema->has_backslash_escapes);
    codec_serialize_bool(codec, &schema->skips_spaces);
    codec_serialize_bool(codec, &schema->has_trailing_delimiter);
    codec_serialize_bool(codec, &schema->is_json_document);
    codec_serialize_u64(codec, &schema->data_offset);
    codec_serialize_u64(codec, &schema->data_line);
    codec_serialize_u64(codec, &schema->row_group_count);
    codec_serialize_u64(codec, &schema->frame_bytes);
    codec_serialize_text(codec, &schema->format_state);
    CODEC_SERIALIZE_LIST(codec, schema->columns, schema->column_count, serialize_input_column);
    CODEC_SERIALIZE_LIST(codec, schema->parsed, schema->parsed_count, serialize_parsed_column);
    codec_require(codec, are_parsed_columns_valid(schema));
    CODEC_SERIALIZE_LIST(codec, schema->notes, schema->note_count, codec_serialize_text);
}

sumac_text input_schema_pack(const sumac_input_schema *schema, sumac_arena *arena)
{
    sumac_buffer out = {};
    sumac_codec codec = codec_make_writer(&out);
    serialize_input_schema(&codec, (sumac_input_schema *)schema);
    sumac_text packed = arena_copy(arena, buffer_get_text(&out));
    buffer_free(&out);
    return packed;
}

sumac_input_schema *input_schema_unpack(sumac_text bytes, sumac_arena *arena)
{
    sumac_input_schema *schema = ARENA_NEW(arena, sumac_input_schema);
    sumac_codec codec = codec_make_reader(bytes, arena);
    serialize_input_schema(&codec, schema);
    return codec_is_complete(&codec) ? schema : nullptr;
}

static void serialize_plan_column(sumac_codec *codec, sumac_plan_column *column)
{
    CODEC_SERIALIZE_BOUNDED(codec, column->kind, COLUMN_DERIVED);
    CODEC_SERIALIZE_BOUNDED(codec, column->type, TYPE_BOOL);
    codec_serialize_text(codec, &column->name);
    serialize_type_hints(codec, &column->hints);
    codec_serialize_bool(codec, &column->is_unconfirmed);
}

static void serialize_operator(sumac_codec *codec, sumac_operator_plan *spec)
{
    CODEC_SERIALIZE_BOUNDED(codec, spec->kind, OPERATOR_KIND_COUNT - 1);
    codec_serialize_u64(codec, &spec->flags);
    CODEC_SERIALIZE_LIST(codec, spec->input_columns, spec->input_count, codec_serialize_u32);
    CODEC_SERIALIZE_LIST(codec, spec->exprs, spec->expr_count, codec_serialize_u32);
    CODEC_SERIALIZE_LIST(codec, spec->output_columns, spec->output_count, codec_serialize_u32);
    codec_serialize_text(codec, &spec->table);
    codec_serialize_text(codec, &spec->table_name);
}

static void serialize_expr_pool(sumac_codec *codec, sumac_expr_pool *exprs, const sumac_type *types,
                                size_t column_count)
{
    sumac_buffer packed = {};
    if (!codec_is_reading(codec))
        expr_pool_pack(exprs, &packed);
    sumac_text bytes = buffer_get_text(&packed);
    codec_serialize_text(codec, &bytes);
    buffer_free(&packed);
    if (!codec_is_reading(codec) || codec->in.has_error)
        return;
    sumac_error err;
    codec_require(codec, expr_pool_unpack(exprs, bytes, types, column_count, &err));
}

static const sumac_type *list_column_types(const sumac_plan *plan, sumac_arena *arena)
{
    sumac_type *types = ARENA_ARRAY(arena, sumac_type, plan->column_count);
    for (size_t i = 0; i < plan->column_count; i++)
        types[i] = plan->columns[i].type;
    return types;
}

static void serialize_aggregate(sumac_codec *codec, sumac_aggregate *call)
{
    const char *name = call->function ? call->function->name : nullptr;
    codec_serialize_string(codec, &name);
    if (codec_is_reading(codec))
        call->function = agg_find_function(name);
    codec_require(codec, call->function != nullptr);
    if (!call->function)
        return;
    CODEC_SERIALIZE_BOUNDED(codec, call->order_count, AGG_MAX_ARGS - call->function->arg_count);
    for (size_t i = 0; i < call->function->arg_count + call->order_count; i++) {
        codec_serialize_u32(codec, &call->args[i]);
        CODEC_SERIALIZE_BOUNDED(codec, call->types[i], TYPE_BOOL);
        serialize_type_hints(codec, &call->hints[i]);
    }
    for (size_t i = 0; i < call->order_count; i++) {
        codec_serialize_bool(codec, &call->directions[i].is_descending);
        codec_serialize_bool(codec, &call->directions[i].nulls_first);
    }
    codec_serialize_u32(codec, &call->filter);
    codec_serialize_bool(codec, &call->is_distinct);
    codec_serialize_text(codec, &call->parameter);
}

static void serialize_output(sumac_codec *codec, sumac_output *output)
{
    codec_serialize_text(codec, &output->field.name);
    CODEC_SERIALIZE_BOUNDED(codec, output->field.type, TYPE_BOOL);
    CODEC_SERIALIZE_BOUNDED(codec, output->field.role, ROLE_HIDDEN);
    serialize_type_hints(codec, &output->field.hints);
    codec_serialize_u64(codec, &output->field.key_bit);
    codec_serialize_u32(codec, &output->expr);
}

static void serialize_order_term(sumac_codec *codec, sumac_order_term *term)
{
    codec_serialize_u32(codec, &term->expr);
    codec_serialize_bool(codec, &term->direction.is_descending);
    codec_serialize_bool(codec, &term->direction.nulls_first);
    serialize_type_hints(codec, &term->hints);
}

static void serialize_window_operand(sumac_codec *codec, sumac_window_operand *operand)
{
    codec_serialize_u32(codec, &operand->expr);
    CODEC_SERIALIZE_BOUNDED(codec, operand->type, TYPE_BOOL);
    serialize_type_hints(codec, &operand->hints);
    codec_serialize_bool(codec, &operand->direction.is_descending);
    codec_serialize_bool(codec, &operand->direction.nulls_first);
    codec_serialize_bool(codec, &operand->is_compared);
}

static void serialize_window_operands(sumac_codec *codec, sumac_window_operands *operands)
{
    CODEC_SERIALIZE_LIST(codec, operands->items, operands->count, serialize_window_operand);
}

static void serialize_index(sumac_codec *codec, size_t *index)
{
    CODEC_SERIALIZE_BOUNDED(codec, *index, SIZE_MAX);
}

static void serialize_frame_bound(sumac_codec *codec, sumac_frame_bound *bound)
{
    CODEC_SERIALIZE_BOUNDED(codec, bound->kind, BOUND_VALUE);
    codec_serialize_i64(codec, &bound->row_offset);
    serialize_index(codec, &bound->input);
}

static void serialize_window_call(sumac_codec *codec, sumac_window_call *call)
{
    const char *name = call->function ? call->function->name : "";
    codec_serialize_string(codec, &name);
    if (codec_is_reading(codec) && name && *name)
        codec_require(codec, (call->function = window_function_find(text_from_string(name))) != nullptr);
    codec_serialize_i64(codec, &call->parameter);
    if (!call->function)
        serialize_aggregate(codec, &call->aggregate);
    CODEC_SERIALIZE_BOUNDED(codec, call->arg_count, AGG_MAX_ARGS);
    for (size_t i = 0; i < call->arg_count; i++)
        serialize_index(codec, &call->args[i]);
    serialize_index(codec, &call->filter);
    serialize_frame_bound(codec, &call->start);
    serialize_frame_bound(codec, &call->end);
    serialize_index(codec, &call->range_input);
    CODEC_SERIALIZE_BOUNDED(codec, call->type, TYPE_BOOL);
    serialize_index(codec, &call->result_column);
}

static void serialize_window_pass(sumac_codec *codec, sumac_window_pass *pass)
{
    codec_serialize_u32(codec, &pass->filter);
    serialize_window_operands(codec, &pass->partition);
    serialize_window_operands(codec, &pass->order);
    serialize_window_operands(codec, &pass->inputs);
    CODEC_SERIALIZE_LIST(codec, pass->calls, pass->call_count, serialize_window_call);
    CODEC_SERIALIZE_BOUNDED(codec, pass->rank_limit, RANK_FILTER_MAX_LIMIT);
}

/* The types of its columns come from the fields before it, so those are validated first. */
static void serialize_finalize(sumac_codec *codec, sumac_plan *plan)
{
    sumac_finalize_plan *finalize = &plan->finalize;
    CODEC_SERIALIZE_BOUNDED(codec, finalize->window_count, WINDOW_MAX_CALLS);
    CODEC_SERIALIZE_LIST(codec, finalize->passes, finalize->pass_count, serialize_window_pass);
    bool is_reading = codec_is_reading(codec);
    if (is_reading)
        codec_require(codec, !codec->in.has_error && plan_has_valid_finalize_columns(plan));
    if (codec->in.has_error)
        return;
    size_t column_count = plan_get_finalize_column_count(plan), hint_count = column_count;
    serialize_expr_pool(codec, finalize->exprs,
                        is_reading ? windowing_list_column_types(plan, codec->arena) : nullptr, column_count);
    CODEC_SERIALIZE_LIST(codec, finalize->hints, hint_count, serialize_type_hints);
    codec_require(codec, hint_count == column_count);
    codec_serialize_u32(codec, &finalize->having);
    CODEC_SERIALIZE_LIST(codec, finalize->order, finalize->order_count, serialize_order_term);
    CODEC_SERIALIZE_BOUNDED(codec, finalize->layout, LAYOUT_SETS);
    codec_serialize_bool(codec, &finalize->is_unsorted);
}

static void serialize_exchange(sumac_codec *codec, sumac_exchange_plan *exchange)
{
    CODEC_SERIALIZE_BOUNDED(codec, exchange->bucket_count, BUCKET_COUNT);
    codec_serialize_u64(codec, &exchange->seed);
    serialize_index(codec, &exchange->join_key_count);
    serialize_window_operands(codec, &exchange->window_keys);
}

static void serialize_plan(sumac_codec *codec, sumac_plan *plan)
{
    serialize_input_options(codec, &plan->input);
    CODEC_SERIALIZE_LIST(codec, plan->columns, plan->column_count, serialize_plan_column);
    CODEC_SERIALIZE_LIST(codec, plan->operators, plan->operator_count, serialize_operator);
    serialize_expr_pool(codec, plan->exprs,
                        codec_is_reading(codec) ? list_column_types(plan, codec->arena) : nullptr,
                        plan->column_count);
    codec_serialize_u32(codec, &plan->where);
    codec_serialize_u32(codec, &plan->default_time);
    CODEC_SERIALIZE_LIST(codec, plan->keys, plan->key_count, codec_serialize_u32);
    CODEC_SERIALIZE_LIST(codec, plan->aggregates, plan->aggregate_count, serialize_aggregate);
    CODEC_SERIALIZE_LIST(codec, plan->sets, plan->set_count, codec_serialize_u64);
    CODEC_SERIALIZE_BOUNDED(codec, plan->pivot.on_key_count, plan->key_count);
    codec_serialize_u64(codec, &plan->pivot.column_limit);
    codec_serialize_bool(codec, &plan->has_row_windows);
    CODEC_SERIALIZE_BOUNDED(codec, plan->rank_limit.limit, RANK_FILTER_MAX_LIMIT);
    CODEC_SERIALIZE_LIST(codec, plan->rank_limit.partition, plan->rank_limit.partition_count,
                         codec_serialize_u32);
    serialize_order_term(codec, &plan->rank_limit.term);
    CODEC_SERIALIZE_LIST(codec, plan->row_order, plan->row_order_count, serialize_order_term);
    CODEC_SERIALIZE_LIST(codec, plan->outputs, plan->output_count, serialize_output);
    codec_serialize_u64(codec, &plan->limit);
    codec_serialize_u64(codec, &plan->offset);
    CODEC_SERIALIZE_BOUNDED(codec, plan->encoding, ENCODING_BATCHES);
    serialize_exchange(codec, &plan->exchange);
    codec_serialize_bool(codec, &plan->finalizes_on_workers);
    if (plan->finalizes_on_workers)
        serialize_finalize(codec, plan);
}

void input_options_pack(const sumac_input_options *options, sumac_buffer *out)
{
    sumac_codec codec = codec_make_writer(out);
    serialize_input_options(&codec, (sumac_input_options *)options);
}

void plan_pack(const sumac_plan *plan, sumac_buffer *out)
{
    sumac_codec codec = codec_make_writer(out);
    serialize_plan(&codec, (sumac_plan *)plan);
}

sumac_plan *plan_unpack(sumac_text bytes)
{
    sumac_plan *plan = plan_new();
    sumac_codec codec = codec_make_reader(bytes, &plan->arena);
    serialize_plan(&codec, plan);
    if (!codec_is_complete(&codec) || !plan_is_valid(plan))
        plan_destroy(&plan);
    return plan;
}
