/* The files of this folder, which the build embeds. */
#ifndef IBSMCTL_PAGE_H
#define IBSMCTL_PAGE_H

extern const char page_report_html[];
extern const char page_report_css[];
extern const char page_layout_js[];
extern const char page_picture_js[];
extern const char page_report_js[];

#endif
