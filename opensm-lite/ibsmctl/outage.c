#include "ibsmctl/outage.h"

#include "ibsmctl/verdict.h"

#include <string.h>

enum { MOST_IN_A_TABLE = 8 };

static void print_victim(const json_t *victim)
{
	const json_t *peer = json_object_get(victim, "peer");

	if (peer)
		printf("Failed   cable from \"%s\" port %.0f to \"%s\" port %.0f\n",
		       json_text_at(victim, "name"), json_number_at(victim, "port"),
		       json_text_at(peer, "name"), json_number_at(peer, "port"));
	else
		printf("Failed   %s \"%s\" (%s)\n", json_text_at(victim, "type"),
		       json_text_at(victim, "name"), json_text_at(victim, "guid"));
}

static void print_cut_off(const json_t *report)
{
	const json_t *list = json_object_get(report, "cut_off"), *end;
	struct table *table = table_new("\tNAME\t>PORT\tGUID\tTYPE");
	uint32_t hosts = json_number_at(report, "hosts_cut_off");
	struct lr_host_list names = { 0 };
	size_t i;

	fputs("Cut off  ", stdout);
	if (hosts)
		print_coloured(RED, "%u host%s", hosts, plural(hosts));
	else
		print_coloured(GREEN, "no host");
	putchar('\n');
	json_array_foreach (list, i, end)
		if (!list_host_of(&names, end) || hosts <= MOST_IN_A_TABLE)
			table_row(table, PLAIN, "       \t%s\t%.0f\t%s\t%s",
				  json_text_at(end, "name"), json_number_at(end, "port"),
				  json_text_at(end, "guid"), json_text_at(end, "type"));
	print_hosts("         ", &names, "");
	table_sort(table);
	table_print(table);
}

void outage_print(const json_t *report, const json_t *score_before)
{
	const json_t *victim, *score = json_object_get(report, "score");
	size_t i;

	putchar('\n');
	json_array_foreach (json_object_get(report, "failed"), i, victim)
		print_victim(victim);
	print_cut_off(report);
	if (!score) {
		print_coloured(RED, "No routes: %s", json_text_at(report, "error"));
		putchar('\n');
		return;
	}
	printf("Tables   %s (%s); block writes: %.0f, switches: %.0f, waves: %.0f\n",
	       json_text_at(report, "tables"), json_text_at(report, "engine"),
	       json_number_at(report, "blocks"), json_number_at(report, "switches_written"),
	       json_number_at(report, "waves"));
	if (strcmp(json_text_at(report, "tables"), "routed afresh") == 0 &&
	    *json_text_at(report, "why"))
		printf("         passed over: %s\n", json_text_at(report, "why"));
	printf("Traffic  effective bisection bandwidth %.3f after, %.3f before\n",
	       json_number_at(score, "ebb"), json_number_at(score_before, "ebb"));
	print_verdict(report);
}

void outage_print_each(const json_t *report)
{
	const json_t *failures = json_object_get(report, "failures"), *failure;
	const json_t *after = json_object_get(report, "failure");
	struct table *table = table_new("FAILURE\t>HOSTS CUT OFF\t>LINK LOAD, MOST");
	uint32_t tried = json_number_at(report, "tried");
	size_t i;

	printf("\nTried    %u single failure%s; without any, the most link load is %.0f\n", tried,
	       plural(tried),
	       json_number_at(json_object_get(after ? after : report, "score"), "max_load"));
	json_array_foreach (failures, i, failure) {
		const char *name = json_text_at(failure, "name");
		double hosts = json_number_at(failure, "hosts_cut_off");

		if (json_object_get(failure, "error"))
			table_row(table, RED, "%s\t%.0f\tno routes", name, hosts);
		else
			table_row(table, hosts > 0 ? RED : PLAIN, "%s\t%.0f\t%.0f", name, hosts,
				  json_number_at(failure, "max_load"));
	}
	table_print(table);
}
