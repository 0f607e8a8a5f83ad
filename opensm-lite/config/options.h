/* The option table, and what is known of the keys of other managers. Private to config/. */
#ifndef CONFIG_OPTIONS_H
#define CONFIG_OPTIONS_H

#include "config/values.h"

enum option_type {
	OPTION_BOOL,
	OPTION_NUMBER,
	OPTION_GUID,
	OPTION_SECRET,
	OPTION_TEXT,
	OPTION_LIST, /* text that a repeated key adds to */
	OPTION_CHOICE,
	OPTION_MTU,
	OPTION_RATE,
	OPTION_HIGH_LIMIT,
	OPTION_VLARB,
	OPTION_SL2VL,
};

struct option_row {
	const char *key;
	size_t offset, size; /* of its field in struct config */
	enum option_type type;
	const char *fallback; /* the default, as a file would spell it; NULL is unset */
	const char *help;
	uint64_t least, most;
	const char *choices; /* separated by '|'; the first has the value `least` */
	char letter;	     /* its short flag */
	const char *flag;    /* another long flag than --KEY */
	const char *alias;   /* another key */
	bool restart;	     /* a reload may not change it */
};

extern const struct option_row option_table[];
extern const size_t option_count;

const struct option_row *option_find(const char *key);
/* NULL, "" and "(null)" do. */
bool option_means_default(const char *text);
int option_set(struct config *config, const struct option_row *option, const char *text,
	       struct lr_error *error);
void option_clear(struct config *config, const struct option_row *option);
/* The caller frees it. */
char *option_format(const struct config *config, const struct option_row *option);

enum key_class { KEY_HONOURED, KEY_HARMLESS, KEY_IMPORTANT, KEY_UNKNOWN };

struct setting {
	char *key;
	char *value;
	uint64_t line; /* in the file; 0 for a flag */
	enum key_class class;
	const struct option_row *option; /* if honoured */
	const char *remark; /* what follows from an important key; what an unknown one resembles */
};

struct settings {
	uint32_t count, capacity;
	struct setting *items;
};

struct config_sources {
	bool usual_files; /* look for files in their usual places, as the daemon does */
	struct settings flags;
	struct settings file;
	uint32_t general_warnings; /* those after them each repeat a key of the report */
};

/* Copies the texts, and classes the key. */
struct setting *settings_add(struct settings *settings, const char *key, const char *value);
/* The last that sets the option, or NULL. */
struct setting *settings_find(const struct settings *settings, const struct option_row *option);
void settings_clear(struct settings *settings);
/* Applies the lines of a configuration file. */
int settings_read(struct config *config, struct lr_lines *lines);

int flags_parse(int argc, char *const *argv, struct settings *flags, enum config_action *action,
		struct lr_error *error);

/* Sets class and remark for a key that is not in the option table. */
void foreign_classify(struct setting *setting);
/* Replaces the names of engines that only OpenSM has, with a warning. */
void foreign_map_engines(struct config *config);

#endif
