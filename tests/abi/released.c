/*
 * The engine ABI as it was released. This file compiles only if libroute/engine.h still agrees
 * with it, and the header may grow. Add to it at a release; never change what is here.
 */
#include <libroute/engine.h>

typedef void task_function(void *context, uint32_t index, uint32_t worker);

#define INPUT(X)                                                                                   \
	X(lr_input, uint32_t, size)                                                                \
	X(lr_input, uint32_t, switch_count)                                                        \
	X(lr_input, uint32_t, link_count)                                                          \
	X(lr_input, uint32_t, dest_count)                                                          \
	X(lr_input, uint32_t, lid_count)                                                           \
	X(lr_input, uint32_t, root_count)                                                          \
	X(lr_input, const uint64_t *, switch_guid)                                                 \
	X(lr_input, const char *const *, switch_name)                                              \
	X(lr_input, const uint8_t *, switch_ports)                                                 \
	X(lr_input, const uint32_t *, first_link)                                                  \
	X(lr_input, const uint32_t *, link_peer)                                                   \
	X(lr_input, const uint32_t *, link_reverse)                                                \
	X(lr_input, const uint32_t *, link_mbps)                                                   \
	X(lr_input, const uint8_t *, link_port)                                                    \
	X(lr_input, const uint8_t *, link_vls)                                                     \
	X(lr_input, const uint32_t *, first_dest)                                                  \
	X(lr_input, const uint64_t *, dest_guid)                                                   \
	X(lr_input, const uint32_t *, dest_switch)                                                 \
	X(lr_input, const uint32_t *, dest_mbps)                                                   \
	X(lr_input, const uint16_t *, dest_lid)                                                    \
	X(lr_input, const uint8_t *, dest_lmc)                                                     \
	X(lr_input, const uint8_t *, dest_port)                                                    \
	X(lr_input, const uint8_t *, dest_kind)                                                    \
	X(lr_input, const uint32_t *, roots)                                                       \
	X(lr_input, const uint8_t *, installed_lft)                                                \
	X(lr_input, const uint32_t *, installed_order)                                             \
	X(lr_input, const char *const *, options)

#define OUTPUT(X)                                                                                  \
	X(lr_output, uint32_t, size)                                                               \
	X(lr_output, uint32_t, host_order_count)                                                   \
	X(lr_output, uint8_t *, lft)                                                               \
	X(lr_output, char[512], reason)

#define SERVICES(X)                                                                                \
	X(lr_services, uint32_t, size)                                                             \
	X(lr_services, uint32_t, workers)                                                          \
	X(lr_services, struct lr_host *, host)                                                     \
	X(lr_services, void (*)(struct lr_host *, uint32_t, const char *), log)                    \
	X(lr_services, void *(*)(struct lr_host *, uint64_t), scratch)                             \
	X(lr_services, void (*)(struct lr_host *, uint32_t, task_function *, void *),              \
	  parallel_for)                                                                            \
	X(lr_services, uint32_t (*)(struct lr_host *), cancelled)                                  \
	X(lr_services, void (*)(struct lr_host *, uint32_t, uint32_t), progress)                   \
	X(lr_services, void *(*)(struct lr_host *, uint32_t), table)                               \
	X(lr_services, void (*)(struct lr_host *, const char *, int64_t), figure)                  \
	X(lr_services, uint32_t (*)(struct lr_host *, const char *), read_lft_dump)

#define ENGINE(X)                                                                                  \
	X(lr_engine, uint32_t, size)                                                               \
	X(lr_engine, uint32_t, default_lmc)                                                        \
	X(lr_engine, const char *, name)                                                           \
	X(lr_engine, const char *, summary)                                                        \
	X(lr_engine,                                                                               \
	  uint32_t (*)(const struct lr_input *, struct lr_output *, const struct lr_services *),   \
	  route)

#define DECLARE(tag, type, member) __typeof__(type)(member);
#define COMPARE(tag, type, member)                                                                 \
	_Static_assert(offsetof(struct tag, member) == offsetof(struct released_##tag, member),    \
		       #tag "." #member " has moved");                                             \
	_Static_assert(__builtin_types_compatible_p(__typeof__(((struct tag *)0)->member), type),  \
		       #tag "." #member " has another type");
#define KEEP(constant, value) _Static_assert((constant) == (value), #constant " has another value")

struct released_lr_input {
	INPUT(DECLARE)
};

struct released_lr_output {
	OUTPUT(DECLARE)
};

struct released_lr_services {
	SERVICES(DECLARE)
};

struct released_lr_engine {
	ENGINE(DECLARE)
};

INPUT(COMPARE)
OUTPUT(COMPARE)
SERVICES(COMPARE)
ENGINE(COMPARE)

KEEP(LR_ENGINE_ABI, 1);
KEEP(LR_NONE, 0xffffffff);
KEEP(LR_NO_ROUTE, 255);
KEEP(LR_DEST_SWITCH, 0);
KEEP(LR_DEST_AGGREGATION, 1);
KEEP(LR_DEST_HOST, 2);
KEEP(LR_DEST_ABSENT, 3);
KEEP(LR_DONE, 0);
KEEP(LR_UNSUITABLE, 1);
KEEP(LR_FAILED, 2);
KEEP(LR_LOG_WARNING, 4);
KEEP(LR_LOG_INFO, 6);
KEEP(LR_LOG_DEBUG, 7);
KEEP(LR_TABLE_PATH_LID, 0);
KEEP(LR_TABLE_PATH_SL, 1);
KEEP(LR_TABLE_SL2VL, 2);
KEEP(LR_TABLE_HOST_ORDER, 3);
KEEP(LR_TABLE_SWITCH_ORDER, 4);
KEEP(sizeof(lr_engine_v1), sizeof(struct lr_engine));
