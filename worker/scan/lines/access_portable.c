#include "worker/scan/simd/portable.h"

#include "worker/scan/lines/access_body.h"
