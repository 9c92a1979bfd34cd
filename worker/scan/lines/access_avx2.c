#include "worker/scan/simd/avx2.h"

#include "worker/scan/lines/access_body.h"
