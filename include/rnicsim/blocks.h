// For an rnicsim with blocks of your own. docs/blocks.md describes the interfaces, and each has its contract in its
// header.
#pragma once

#include <sysc/kernel/sc_externs.h>

#include "driver/core/doorbell_policy.h"
#include "firmware/command_handler.h"
#include "frontends/cli/command_line.h"
#include "models/fabric/routing_policy.h"
#include "models/nic/blocks/cache_replacement.h"
#include "models/nic/blocks/coalescing_policy.h"
#include "models/nic/blocks/congestion_control.h"
#include "models/nic/blocks/moderation.h"
#include "models/nic/blocks/multipath.h"
#include "models/nic/blocks/rate_limiter.h"
#include "models/nic/blocks/recovery.h"
#include "models/nic/blocks/rss_unit.h"
#include "models/nic/blocks/send_scheduler.h"
#include "models/nic/blocks/wqe_handler.h"
#include "models/nic/params.h"
#include "testbenches/workloads/flow/flow_verb.h"

#define RNICSIM_JOIN_EXPANDED(a, b) a##b
#define RNICSIM_JOIN(a, b) RNICSIM_JOIN_EXPANDED(a, b)

/// Makes a class that implements one of the interfaces a value of that interface's key, or adds it to the handlers.
#define RNICSIM_REGISTER(Class, name) \
    static const ::rnicsim::Registration<Class> RNICSIM_JOIN(rnicsim_registration_, __LINE__) { name }
