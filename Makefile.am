# One Makefile; each folder adds its own module.am. The build tree mirrors an installed one
# (bin/, sbin/, lib/opensm-lite/), so the programs find their engines the same way in both.

enginedir = $(pkglibdir)
ARFLAGS = cr

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -I$(top_srcdir)/libroute/include \
	-I$(top_srcdir)/opensm-lite -DENGINE_DIR='"$(enginedir)"' \
	-DSYSCONF_DIR='"$(sysconfdir)"' -DLOCALSTATE_DIR='"$(localstatedir)"' \
	$(IB_CFLAGS) $(EVENT_CFLAGS) $(SQLITE_CFLAGS) $(JANSSON_CFLAGS) $(CRYPTO_CFLAGS) $(SYSTEMD_CFLAGS) \
	$(ZLIB_CFLAGS)
WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wold-style-definition \
	-Wformat=2 -Wundef -Wvla -Wwrite-strings -Wpointer-arith $(FALSE_WARNINGS) $(WERROR)
AM_CFLAGS = -std=c11 -pthread $(WARNINGS)
AM_LDFLAGS = -pthread -Wl,--as-needed

# Engines see the installed headers and nothing else of the tree.
PLUGIN_CPPFLAGS = -I$(top_srcdir)/libroute/include
PLUGIN_CFLAGS = -std=c11 -fPIC -fvisibility=hidden $(WARNINGS)
PLUGIN_LINK_FLAGS = -shared
# But some of ours carry a copy of libroute/search, which works on an engine's input too.
SEARCH_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(top_srcdir)
SEARCH_LINK_FLAGS = $(PLUGIN_LINK_FLAGS) -Wl,--exclude-libs,ALL
SEARCH_LIBS = libroute/libroute.a -lm

ROUTE_LIBS = libroute/libroute.a -ldl -lm
MANAGER_LIBS = opensm-lite/libmanager.a $(ROUTE_LIBS) \
	$(IB_LIBS) $(EVENT_LIBS) $(SQLITE_LIBS) $(JANSSON_LIBS) $(CRYPTO_LIBS) $(SYSTEMD_LIBS)
LDADD = tests/libsupport.a $(MANAGER_LIBS) $(CMOCKA_LIBS)

noinst_LIBRARIES = libroute/libroute.a opensm-lite/libmanager.a
check_LIBRARIES = tests/libsupport.a
libroute_libroute_a_SOURCES =
opensm_lite_libmanager_a_SOURCES =
tests_libsupport_a_SOURCES =
bin_PROGRAMS =
sbin_PROGRAMS =
engine_PROGRAMS =
check_PROGRAMS =
dist_man_MANS =
TESTS =
EXTRA_DIST =
CLEANFILES =

AM_TESTS_ENVIRONMENT = export OPENSM_LITE_ENGINE_DIR='$(abs_top_builddir)/lib/opensm-lite' \
	SOURCE_DIR='$(abs_top_srcdir)' BUILD_DIR='$(abs_top_builddir)';

include libroute/module.am
include libroute/topology/module.am
include libroute/formats/module.am
include libroute/tables/module.am
include libroute/proof/module.am
include libroute/search/module.am
include libroute/engine/module.am
include libroute/repair/module.am
include libroute/multicast/module.am
include libroute/transition/module.am
include libroute/plan/module.am
include plugins/module.am
include plugins/updn/module.am
include plugins/ftree/module.am
include opensm-lite/base/module.am
include opensm-lite/mad/module.am
include opensm-lite/model/module.am
include opensm-lite/config/module.am
include opensm-lite/discover/module.am
include opensm-lite/plan/module.am
include opensm-lite/apply/module.am
include opensm-lite/sa/module.am
include opensm-lite/ha/module.am
include opensm-lite/perf/module.am
include opensm-lite/store/module.am
include opensm-lite/control/module.am
include opensm-lite/diag/module.am
include opensm-lite/command/module.am
include opensm-lite/daemon/module.am
include opensm-lite/ibsmctl/module.am
include opensm-lite/ibsmctl/page/module.am
include etc/module.am
include tests/module.am
include tests/fabric/module.am
include tests/fuzz/module.am
include opensm-lite/ibsmctl/cables/module.am
include tests/kernel/module.am
include tests/bench/module.am
include tests/page/module.am
include tests/project/module.am
