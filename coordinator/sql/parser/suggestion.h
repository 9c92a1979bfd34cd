/* Spelling suggestions: finds the known name with the smallest edit distance to a mistyped one. */
#pragma once

#include "common/base/text.h"

/* Set `input`, zero the other fields, then call suggestion_add_candidate for each known name. */
typedef struct {
    sumac_text input;
    sumac_text best_match; /* empty if no candidate is close enough; ties go to the first candidate */
    size_t best_distance;
} sumac_suggestion;

void suggestion_add_candidate(sumac_suggestion *suggestion, sumac_text candidate);
