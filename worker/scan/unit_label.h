/* Recognizes the cells of a row of units. */
#pragma once

#include "common/base/text.h"

/* Returns true for a unit such as kg, m/s or EUR, a short text in brackets, or the dash that stands for none.
 */
bool cell_is_unit_label(sumac_text cell);
