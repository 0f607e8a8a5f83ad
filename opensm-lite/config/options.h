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
	bool zero_is_unset;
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

enum key_class { KEY_HONOURED, KEY_HARMLESS, KEY_IMPORTANT, KEY_UNKNOWN, KEY_REFUSED };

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
	const char *new_file;	   /* of --create-config */
	int failure;		   /* the first mistake's errno */
	uint32_t mistake_count, doubt_count, note_count;
	char **mistakes, **doubts, **notes;
};

/* Copies the texts, and classes the key. */
struct setting *settings_add(struct settings *settings, const char *key, const char *value);
/* The last that sets the option, or NULL. */
struct setting *settings_find(const struct settings *settings, const struct option_row *option);
void settings_clear(struct settings *settings);
/* The file's settings, then the flags; NULL after the last. */
struct setting *sources_setting(const struct config_sources *sources, uint32_t index);
/* The last with that key, honoured or not; or NULL. */
struct setting *sources_find_key(const struct config_sources *sources, const char *key);
/* The first important setting with the same consequence; otherwise `setting` itself. */
const struct setting *sources_first_alike(const struct config_sources *sources,
					  const struct setting *setting);
/* Sets its option, or else classes it as refused. `lines` is NULL for a flag. */
int setting_apply(struct config *config, struct setting *setting, const struct lr_lines *lines,
		  struct lr_error *error);
/* Applies the lines of a configuration file. */
int settings_read(struct config *config, struct lr_lines *lines);

/* Sets the action, and collects the flags in config->sources. */
int flags_parse(int argc, char *const *argv, struct config *config, struct lr_error *error);

/* Reading goes on after a mistake, so that all are reported; the configuration is then refused. */
typedef int config_reader(struct config *config, struct lr_lines *lines);
void config_note_mistake(struct config *config, int result, const struct lr_error *error);
void config_read_lines(struct config *config, struct lr_lines *lines, config_reader *reader);
void config_read_file(struct config *config, const char *path, config_reader *reader);
void config_read_named_files(struct config *config);
/* A skipper whose context is the configuration. */
void config_skip_with_warning(void *config, const struct lr_error *error);
/* A doubt that `current` did not have, or NULL. */
const char *config_new_doubt(const struct config *current, const struct config *next);
bool file_is_missing(const char *path);

#define PREFIX_ROUTES_REMARK                                                                       \
	"the routes are not read: a path to any other subnet leads to the first router"

/* Sets class and remark for a key that is not in the option table. */
void foreign_classify(struct setting *setting);
/* Replaces the names of engines that only OpenSM has, with a warning. */
void foreign_map_engines(struct config *config);

#endif
