/*
 * Commands from the scenarios. Each is a line on one FIFO, and gets a number back on another.
 *
 *   pull NODE PORT, plug NODE PORT      a cable goes or returns
 *   pair HOST HOST                      these two, by number, leave their leaves for each other
 *   data-sent NODE PORT                 packets that have left by that port, not counting MADs
 *   inactive                            ports that have a link but are not Active
 *   now                                 milliseconds since boot
 *   reset                               all nodes lose power, and come back empty
 *   VARIABLE [VALUE]                    reads a fault or a counter, and then sets it
 */
#include "fabric.h"

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct variable {
	const char *name;
	unsigned *value;
} variables[] = {
	{ "loss", &faults.loss_percent },	    /* of all packets, end to end */
	{ "rmpp-loss", &faults.rmpp_loss_percent }, /* of RMPP segments and their ACKs */
	{ "smp-delay", &faults.smp_delay_ms },	    /* of each answer that crosses a cable */
	{ "smps", &counters.smps },
	{ "smps-on-dead-cable", &counters.smps_on_dead_cable },
	{ "dropped", &counters.dropped },
	{ "joins-refused", &counters.joins_refused },
	{ "counter-queries", &counters.counter_queries },
	{ NULL, NULL },
};

static int commands, replies;

static int open_fifo(const char *path)
{
	int fd = mkfifo(path, 0600) ? -1 : open(path, O_RDWR);

	if (fd < 0)
		err(1, "%s", path);
	return fd;
}

int control_open(void)
{
	replies = open_fifo("/fabric.out");
	commands = open_fifo("/fabric.in");
	return commands;
}

static long run_on_port(const char *verb, struct port *port)
{
	if (!port)
		return -1;
	if (!strcmp(verb, "data-sent"))
		return port->data_sent;
	if (strcmp(verb, "pull") != 0 && strcmp(verb, "plug") != 0)
		return -1;
	port->pulled = port->peer->pulled = !strcmp(verb, "pull");
	link_retrain(port);
	return 0;
}

static long run(const char *line)
{
	char verb[32] = "", word[32];
	unsigned number;
	int count = sscanf(line, "%31s %31s %u", verb, word, &number);

	if (count == 3 && !strcmp(verb, "pair")) {
		topology_pair(atoi(word), number);
		return 0;
	}
	if (count == 3)
		return run_on_port(verb, topology_find(word, number));
	if (!strcmp(verb, "inactive"))
		return topology_inactive();
	if (!strcmp(verb, "now"))
		return now_ms();
	if (!strcmp(verb, "reset")) {
		topology_build();
		return 0;
	}
	for (const struct variable *variable = variables; variable->name; variable++) {
		unsigned old = *variable->value;

		if (strcmp(verb, variable->name) != 0)
			continue;
		if (count == 2)
			*variable->value = atoi(word);
		return old;
	}
	return -1;
}

void control_serve(void)
{
	char line[128] = "";

	if (read(commands, line, sizeof(line) - 1) > 0)
		dprintf(replies, "%ld\n", run(line));
}
