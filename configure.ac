AC_INIT([opensm-lite], [1.0.0])
AC_CONFIG_SRCDIR([libroute/include/libroute/engine.h])
AC_CONFIG_AUX_DIR([.build-aux])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

dnl No AC_SYS_LARGEFILE: it turns open() into open64(), which ibsim's shim does not intercept.
AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_SED
AC_PROG_MKDIR_P
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

PKG_CHECK_MODULES([IB], [libibumad libibmad libibverbs])
PKG_CHECK_MODULES([EVENT], [libevent >= 2.1])
PKG_CHECK_MODULES([SQLITE], [sqlite3])
PKG_CHECK_MODULES([JANSSON], [jansson])
AC_CHECK_HEADER([uthash.h], [], [AC_MSG_ERROR([uthash.h is missing (Debian: uthash-dev)])])
PKG_CHECK_MODULES([SYSTEMD], [libsystemd],
	[AC_DEFINE([HAVE_SYSTEMD], [1], [Tell systemd about readiness])],
	[AC_MSG_WARN([no libsystemd: the daemon cannot run as a Type=notify service])])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_WARN([no cmocka: make check will not build])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
