#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

void log_say(struct log *log, int priority, const char *format, ...)
{
	char raw[2048];
	char line[sizeof(raw)];
	va_list arguments;

	if (priority > log->threshold)
		return;
	va_start(arguments, format);
	vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);
	lr_clean_text(line, sizeof(line), raw, sizeof(raw));
	log->write(log, priority, line);
}
