#include "proto/zeromq.h"

#include "common/base/fatal.h"

const sumac_zeromq *get_zmq(void)
{
    static sumac_zeromq functions;
    sumac_error err;
    if (!LIBRARY_LOAD(functions, ZEROMQ_FUNCTIONS, "libzmq.so.5", "libzmq", &err))
        fatal_exit(err.message, err.hint);
    return &functions;
}
