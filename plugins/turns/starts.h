/* The turn search from two starts: all of turns, and the first step of renamed. */
#ifndef TURNS_STARTS_H
#define TURNS_STARTS_H

#include <libroute/search/search.h>

struct turns_settings {
	uint32_t vls;
	uint32_t rounds; /* 0: by the size of the fabric */
	uint32_t seed;
};

/* Changes the settings that the options name. Returns false with the reason set. */
bool turns_read_options(const struct lr_input *input, struct lr_output *output,
			struct turns_settings *settings);

/* The setup of a search in `lft` that ends when the host cancels. */
struct lr_search_setup turns_setup(const struct lr_input *input, uint8_t *lft,
				   const struct lr_services *services,
				   const struct turns_settings *settings);

/*
 * Fills the LFTs, the backbone and the SL-to-VL maps, and returns the engine's answer. With
 * LR_DONE, `search` is the one that made them, for the caller to free; or NULL if there is no link.
 */
uint32_t turns_route(const struct lr_input *input, struct lr_output *output,
		     const struct lr_services *services, const struct turns_settings *settings,
		     struct lr_search **search);

#endif
