/* Up/down routing of every LID, balanced by load: all of updn, and a start for the turn search. */
#ifndef UPDN_ROUTER_H
#define UPDN_ROUTER_H

#include "search.h"

/* Fills the tables, and `order` with the switch order that they obey. False if cancelled. */
bool router_run(const struct lr_input *input, struct lr_output *output,
		const struct lr_services *services, enum order_choice choice, uint32_t *order);

/* The engine's answer. */
uint32_t router_answer(struct lr_output *output, bool finished);

#endif
