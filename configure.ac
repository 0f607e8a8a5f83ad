AC_PREREQ([2.69])
AC_INIT([opensm-lite], [1.0.0])
AC_CONFIG_SRCDIR([libroute/include/libroute/engine.h])
AC_CONFIG_AUX_DIR([.build-aux])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

dnl No AC_SYS_LARGEFILE: it turns open() into open64(), which ibsim's shim does not intercept.
AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_SED
AC_PROG_MKDIR_P
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

dnl The least versions are those of RHEL 8, or of Ubuntu 20.04 where that has the older one.
dnl tests/project/platforms.bats keeps the code to them.
AC_DEFUN([NEED_AT_LEAST], [AC_MSG_CHECKING([for $1 or later])
	AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <$2>]], [[_Static_assert($3, "too old");]])],
		[AC_MSG_RESULT([yes])],
		[AC_MSG_RESULT([no])
		AC_MSG_ERROR([$1 or later is needed: etc/packages.sh lists the packages])])])
NEED_AT_LEAST([glibc 2.28], [features.h], [__GLIBC_PREREQ(2, 28)])
NEED_AT_LEAST([gcc 8 or clang 7], [features.h], [__GNUC_PREREQ(8, 0) || __glibc_clang_prereq(7, 0)])
dnl Its version is no number, but this macro came with 2.0.
AC_CHECK_DECL([HASH_ADD_BYHASHVALUE], [],
	[AC_MSG_ERROR([uthash 2.0 or later is needed: etc/packages.sh lists the packages])],
	[[#include <uthash.h>]])
dnl These are rdma-core 28.
PKG_CHECK_MODULES([IB], [libibumad >= 3.1.28 libibmad >= 5.3.28 libibverbs >= 1.8.28])
PKG_CHECK_MODULES([EVENT], [libevent >= 2.1.8 libevent_openssl >= 2.1.8])
PKG_CHECK_MODULES([SQLITE], [sqlite3 >= 3.26])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11])
PKG_CHECK_MODULES([ZLIB], [zlib >= 1.2.11])
AC_CHECK_LIB([csv], [csv_parse], [AC_SUBST([CSV_LIBS], [-lcsv])],
	[AC_MSG_ERROR([libcsv is needed: etc/packages.sh lists the packages])])
PKG_CHECK_MODULES([CRYPTO], [libcrypto >= 1.1.1 libssl >= 1.1.1 libcrypt >= 4.1])
PKG_CHECK_MODULES([SYSTEMD], [libsystemd >= 239],
	[AC_DEFINE([HAVE_SYSTEMD], [1], [Tell systemd about readiness])
	AC_SUBST([SYSTEMD_VERSION], [$($PKG_CONFIG --modversion libsystemd)])],
	[AC_MSG_WARN([no libsystemd: the daemon cannot run as a Type=notify service])])
PKG_CHECK_MODULES([CMOCKA], [cmocka >= 1.1.5], [], [AC_MSG_WARN([no cmocka: make check will not build])])

dnl Before version 11, gcc finds fields missing from a designated initializer that nests another.
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[_Static_assert(__GNUC__ >= 11, "old");]])], [],
	[AC_SUBST([FALSE_WARNINGS], [-Wno-missing-field-initializers])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
