#include "mad/link_watch.h"

#include <errno.h>
#include <event2/event.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>

struct link_watch {
	struct ibv_context *device;
	struct event *event;
	const struct transport_listener *listener;
	uint8_t port_number;
};

static void on_events(evutil_socket_t fd, short events, void *context)
{
	struct link_watch *watch = context;
	struct ibv_async_event event;
	bool changed = false;

	(void)fd;
	(void)events;
	while (!ibv_get_async_event(watch->device, &event)) {
		if (event.event_type == IBV_EVENT_PORT_ERR ||
		    event.event_type == IBV_EVENT_PORT_ACTIVE)
			changed |= event.element.port_num == watch->port_number;
		ibv_ack_async_event(&event);
	}
	/* The descriptor of a removed device stays readable for ever. */
	if (errno != EAGAIN && errno != EINTR)
		event_del(watch->event);
	if (changed && watch->listener->port_changed)
		watch->listener->port_changed(watch->listener->context);
}

static struct ibv_context *open_device(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *device = NULL;

	if (!devices)
		return NULL;
	for (size_t i = 0; devices[i] && !device; i++)
		if (!strcmp(ibv_get_device_name(devices[i]), name))
			device = ibv_open_device(devices[i]);
	ibv_free_device_list(devices);
	return device;
}

struct link_watch *link_watch_new(struct event_base *base, const struct local_port *port,
				  const struct transport_listener *listener)
{
	struct ibv_context *device = open_device(port->device);

	if (!device)
		return NULL;

	struct link_watch *watch = lr_alloc(1, sizeof(*watch));

	watch->device = device;
	watch->listener = listener;
	watch->port_number = port->number;
	watch->event = event_new(base, device->async_fd, EV_READ | EV_PERSIST, on_events, watch);
	if (!watch->event || evutil_make_socket_nonblocking(device->async_fd) ||
	    event_add(watch->event, NULL)) {
		link_watch_free(watch);
		return NULL;
	}
	return watch;
}

void link_watch_free(struct link_watch *watch)
{
	if (!watch)
		return;
	if (watch->event)
		event_free(watch->event);
	ibv_close_device(watch->device);
	free(watch);
}
