#include "worker/scan/simd/portable.h"

#include "worker/scan/json/replay_body.h"
