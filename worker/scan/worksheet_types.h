/* Replaces the types that were inferred from a worksheet's CSV text with those that its cells declare. */
#pragma once

#include "common/io/xlsx.h"
#include "common/plan/input.h"

void worksheet_declare_types(const sumac_xlsx_reader *worksheet, sumac_input_schema *schema);
