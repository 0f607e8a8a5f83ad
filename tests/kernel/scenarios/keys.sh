# shellcheck shell=dash
# Private keys beside OpenSM, at both levels that hide the M_Key. It is shown none until it has
# shown its own, and yet the subnet must pass both ways, and never have two masters.

# shellcheck source=tests/kernel/guest/lib.sh
. /bed/lib.sh

is_in_state() { sminfo -C vib3 -y 0x5ec2e7 "$(lid "$1")" | grep -q "$2"; }
is_master() { is_in_state "$1" MASTER && sminfo -C vib3 -y 0x5ec2e7 | grep -q "sm lid $(lid "$1") "; }

for level in 1 2; do
	printf '%s\n' 'm_key 0x5ec2e7' 'sm_key 0x5ec2e8' "m_key_protection_level $level" >keys
	bring_up 0 -p 5 -F keys
	within 10 is_master 0 || give_up "no master at level $level"
	OSM_CACHE_DIR=$state OSM_TMP_DIR=$state opensm -F keys -d2 -p 10 -g "$(port_guid 7)" \
		-f "opensm$level.log" >/dev/null &
	peer=$!
	within 30 is_master 7 || give_up "OpenSM gets no handover at level $level"
	! grep -q 'ERR 2F18' "opensm$level.log" || short "OpenSM is shown no SM_Key at level $level"
	figure "level $level: handed over in $took_ms ms"

	kill -9 "$manager"
	wait "$manager" || true
	rm manager0.log
	start_manager 0 -p 5 -F keys
	within 10 is_in_state 0 STANDBY || short "no standby at level $level"
	sleep 70
	! grep -q 'now master\|SM_Key' manager0.log || short "OpenSM is not trusted at level $level"

	kill -9 "$peer"
	within 10 is_master 0 || short "no takeover at level $level"
	kill -9 "$manager"
	wait "$manager" || true
done
