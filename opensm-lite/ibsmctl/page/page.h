/* The files of this folder, which the build embeds. */
#ifndef IBSMCTL_PAGE_H
#define IBSMCTL_PAGE_H

extern const char page_html[];
extern const char page_css[];
extern const char page_script[]; /* all modules as one */

#endif
