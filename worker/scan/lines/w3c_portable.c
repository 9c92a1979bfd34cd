#include "worker/scan/simd/portable.h"

#include "worker/scan/lines/w3c_body.h"
