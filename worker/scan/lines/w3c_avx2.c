#include "worker/scan/simd/avx2.h"

#include "worker/scan/lines/w3c_body.h"
