/* Steps through a line. Each scan_* skips blanks first, and moves on only if it matches. */
#ifndef LIBROUTE_SCAN_H
#define LIBROUTE_SCAN_H

#include <stdbool.h>
#include <stdint.h>

static inline const char *skip_blanks(const char *at)
{
	while (*at == ' ' || *at == '\t')
		at++;
	return at;
}

static inline bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool scan_char(const char **at, char wanted)
{
	const char *next = skip_blanks(*at);

	if (*next != wanted)
		return false;
	*at = next + 1;
	return true;
}

/* `word` is in lower case and matches either case; a blank in it matches any number of them. */
static inline bool scan_word(const char **at, const char *word)
{
	const char *next = skip_blanks(*at);

	for (; *word; word++) {
		if (*word == ' ')
			next = skip_blanks(next);
		else if (*next == *word ||
			 (*word >= 'a' && *word <= 'z' && (*next | 0x20) == *word))
			next++;
		else
			return false;
	}
	*at = next;
	return true;
}

/* Moves past the next occurrence of `word`. */
static inline bool scan_past(const char **at, const char *word)
{
	for (const char *next = *at; *next; next++) {
		if (scan_word(&next, word)) {
			*at = next;
			return true;
		}
		next = skip_blanks(next + 1) - 1;
	}
	return false;
}

/* Saturates, so that a range check catches any length of digits. */
static inline bool scan_decimal(const char **at, uint32_t *value)
{
	const char *next = skip_blanks(*at);
	uint64_t sum = 0;

	if (!is_digit(*next))
		return false;
	for (; is_digit(*next); next++)
		if ((sum = sum * 10 + (*next - '0')) > UINT32_MAX)
			sum = UINT32_MAX;
	*value = sum;
	*at = next;
	return true;
}

/* One more than the value of each hexadecimal digit, and 0 for any other character. */
extern const uint8_t lr_hex_digits[256];

/* Up to 16 digits, with or without 0x. */
static inline bool scan_hex(const char **at, uint64_t *value)
{
	const char *first = skip_blanks(*at);
	uint64_t sum = 0;

	if (first[0] == '0' && (first[1] | 0x20) == 'x')
		first += 2;
	const char *next = first;

	for (uint8_t digit; (digit = lr_hex_digits[(uint8_t)*next]); next++)
		sum = (sum << 4) + digit - 1;
	if (next == first || next - first > 16)
		return false;
	*value = sum;
	*at = next;
	return true;
}

static inline bool scan_prefixed_hex(const char **at, uint64_t *value)
{
	const char *next = *at;

	return scan_word(&next, "0x") && scan_hex(at, value);
}

/* A width and a speed such as "4xEDR" or "4x EDR"; what is not known stays 0. */
bool lr_scan_rate(const char **at, uint8_t *lanes, uint8_t *speed);
/* A speed by name, or by a lane's Gb/s as in "2.5" and "25.78125"; 0 if it is neither. */
uint8_t lr_scan_speed(const char **at);
/* SW, CA or RT as an enum lr_node_type, and ACT, ARM or INI as an enum lr_port_state; or 0. */
uint8_t lr_scan_node_type(const char **at);
uint8_t lr_scan_port_state(const char **at);

#endif
