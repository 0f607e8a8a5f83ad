#!/usr/bin/env bats
# Nothing is used that is newer than configure.ac asks for, and so than RHEL 8 and Ubuntu 20.04.

# The last group of symbols of each library that has such groups.
LATEST_GROUPS="GLIBC_2.28 IBUMAD_1.1 IBMAD_1.3 IBVERBS_1.8 LIBSYSTEMD_239"
# The old glibc has these as macros, or in its static part.
ALWAYS_THERE='^([fl]?stat|fstatat|mknod|mknodat)(64)?$|^__isoc23_'

# What jansson has gained since 2.11, SQLite since 3.26, libibmad since 28, and OpenSSL since 1.1.1.
LATER_NAMES='jansson_version_\w+|json_object_(update_(\w+_)?new|update_recursive|(get|set|del)n\w*'
LATER_NAMES+='|keylen_\w+|iter_key_len)|sqlite3_((de)?serialize|\w*changes64|\w*filename_?\w+'
LATER_NAMES+='|(create|free)_filename|db_name|error_offset|hard_heap_limit64|txn_state|uri_key'
LATER_NAMES+='|stmt_isexplain|value_(encoding|frombind)|autovacuum_pages|drop_modules)'
LATER_NAMES+='|SQLITE_(OPEN_(NOFOLLOW|EXRESCODE)|DBCONFIG_(TRUSTED_SCHEMA|DQS_\w+|ENABLE_VIEW))'
LATER_NAMES+='|IB_PORT_EXT_NDR_\w+|OSSL_\w+|EVP_((MAC|KDF|Q)_\w+|\w+_fetch|MD_get_\w+)'
LATER_SQL='VACUUM INTO|RETURNING|DROP COLUMN|NULLS (FIRST|LAST)|(RIGHT|FULL)( OUTER)? JOIN|\) STRICT'
LATER_SQL+='|MATERIALIZED|GENERATED ALWAYS|FILTER ?\(WHERE|DISTINCT FROM|sqlite_schema'
LATER_SQL+='|\b(iif|unixepoch|unhex|concat|octet_length)\('

# later_symbols PROGRAM...: those that they take from a library whose old version lacks them.
# A library keeps each symbol in the group that it first came with, beside any later one.
later_symbols() {
	local libraries
	mapfile -t libraries < <(ldd "$@" | awk '$2 == "=>" { print $3 }' | sort -u)
	awk -F'[ @]+' -v latest="$LATEST_GROUPS" -v always="$ALWAYS_THERE" '
	function family(group) { sub(/_[0-9.]+$/, "", group); return group }
	function number(group,    parts) {
		split(substr(group, length(family(group)) + 2), parts, ".")
		return parts[1] * 1000 + parts[2]
	}
	BEGIN { split(latest, groups, " "); for (i in groups) limit[family(groups[i])] = number(groups[i]) }
	!(family($2) in limit) { next }
	NR == FNR { if (number($2) <= limit[family($2)]) old[$1]; next }
	!($1 in old) && $1 !~ always { print $1 }' \
		<(nm -Dj --defined-only "${libraries[@]}") <(nm -Dju "$@") | sort -u
}

# later_words FOLDER...
later_words() {
	grep -rnE --include='*.[ch]' -e "\b($LATER_NAMES)\b" -e "\".*($LATER_SQL)" "$@"
	# Before SQLite 3.39, HAVING needs a GROUP BY.
	grep -rn --include='*.[ch]' '".*HAVING' "$@" | grep -v 'GROUP BY'
}

@test "the programs need no symbol that the oldest libraries lack" {
	run later_symbols "$BUILD_DIR"/{bin/ibsmctl,sbin/opensm-lite,lib/libroute.so.1,lib/opensm-lite/*}
	[ "$status" -eq 0 ]
	[ "$output" = "" ]
}

@test "the code names no call and no SQL that they lack" {
	cd "$SOURCE_DIR"
	run later_words libroute opensm-lite plugins tests
	[ "$output" = "" ]
}

@test "a later symbol is caught, and one that has only moved is not" {
	cd "$BATS_TEST_TMPDIR"
	echo 'void closefrom(), gettid(), dlopen(), umad_sort_ca_device_list(), umad_init();
		int main(void) { closefrom(); gettid(); dlopen(); umad_sort_ca_device_list(); umad_init(); }' >a.c
	cc a.c -libumad
	[ "$(later_symbols ./a.out | xargs)" = "closefrom gettid umad_sort_ca_device_list" ]
}

@test "later calls and later SQL are caught" {
	cd "$BATS_TEST_TMPDIR"
	printf '%s\n' 'json_object_update_new(a, b);' 'sqlite3_serialize(db);' '"DELETE FROM a RETURNING b"' \
		'"SELECT max(a) AS b FROM c HAVING b"' 'json_object_update(a, b);' \
		'"SELECT a FROM c GROUP BY a HAVING a"' >a.c
	[ "$(later_words . | cut -d: -f2 | xargs)" = "1 2 3 4" ]
}
