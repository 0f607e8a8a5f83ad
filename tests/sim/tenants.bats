#!/usr/bin/env bats
# Tenants, through ibsmctl and through the API as Kubernetes and OpenStack call it.

load ../cli/common
load common

KEYS=(--m_key 0x5ec2e7 --sm_key 0x5ec2e8)

ask() {
	"$IBSMCTL" "$@" --state-dir sm
}

# Of the host with that number, as the API spells it.
guid_of() {
	ask partitions "node0000$1" --json | jq -r '.partitions[-1].members[0].port_guid[2:]'
}

keys_of() {
	sim_run smpquery pkeys "$(ask partitions "node0000$1" --json | jq '.partitions[-1].members[0].lid')" |
		grep -oE '0x[0-9a-f]{4}\b' | grep -v 0x0000 | xargs
}

serve() {
	PORT=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
	URL=http://127.0.0.1:$PORT/ufmRest
	fabric fat-tree radix=4
	echo "ann:$(openssl passwd -6 secret)" >users
	bring_up "${KEYS[@]}" --api_listen "$PORT" --api_users_file users "$@"
}

# call STATUS METHOD PATH [CURL-OPTION...]: leaves the answer in $output.
call() {
	run -0 curl -sS --noproxy '*' -u ann:secret -o answer -w '%{http_code}' -X "$2" "$URL/$3" "${@:4}"
	[ "$output" = "$1" ]
	output=$(<answer)
}

@test "ibsmctl makes a tenant of hosts, says who did, and takes it apart" {
	fabric fat-tree radix=4
	bring_up "${KEYS[@]}"
	run -0 ask tenant add blue --pkey 0x10 --ipoib 'node0000[1-2]' 0x00000000000000aa
	[ "$output" = "3 ports are in tenant blue (0x0010)." ]
	run -0 ask tenant add blue --limited --index0 node00003 --json
	holds '.pkey == "0x0010" and (.port_guids | length) == 1'
	[ "$(keys_of 2), $(keys_of 3), $(keys_of 4)" = "0x7fff 0x8010, 0x0010 0x7fff, 0xffff" ]
	run -0 ask partitions --members --json
	holds '[.partitions[].source] == ["tenant", "default"] and .partitions[0].away == ["0x00000000000000aa"]'
	run -0 ask diag --json
	holds '[.findings[] | select(.check == "isolation") | .summary] == ["Ports that are in no tenant can reach one"]'
	run -0 ask events
	[[ $output == *"tenant blue (0x0010): $(id -un) (uid $UID) added"* ]]
	run -2 ask tenant add blue node00004 nobody
	run -2 ask tenant add blue leaf0
	run -2 ask tenant add red --pkey 010
	run -2 ask tenant remove blue --limited
	run -1 ask tenant add red --pkey 0x8010
	run -0 ask tenant remove blue node00002
	[ "$(keys_of 1), $(keys_of 2), $(keys_of 4)" = "0x7fff 0x8010, 0xffff, 0xffff" ]
	sim_console "Unlink \"$(id_of node00003)\""
	wait_until 20 logged sm 'is down'
	run -0 ask tenant remove blue node00003
	run -0 ask partitions --members --json
	holds '.partitions[0].away == ["0x00000000000000aa"]'
	run -0 ask tenant remove blue
	[ "$output" = "Tenant blue (0x0010) is removed." ]
}

@test "the API answers as the clients of UFM expect" {
	serve
	local one two body
	one=$(guid_of 1) two=$(guid_of 2)
	call 200 GET app/ufm_version
	holds '.ufm_release_version != ""'
	body='{"pkey": "0x0010", "index0": true, "ip_over_ib": true, "membership": "full", "guids": ["'$one'","'$two'"]}'
	call 200 POST resources/pkeys -d "$body"
	call 200 POST resources/pkeys/ -d "$body"
	[ "$(keys_of 1)" = "0x8010 0x7fff" ]
	call 200 GET 'resources/pkeys/?guids_data=true'
	holds '.["0x10"] | .ip_over_ib and any(.guids[]; . == {guid: "'"$one"'", membership: "full", index0: true})'
	call 200 GET 'resources/pkeys/0x10?guids_data=False'
	holds '. == {partition: "api_pkey_0x10", ip_over_ib: true}'
	call 200 POST actions/remove_guids_from_pkey -d '{"pkey": "0x0010", "guids": ["'"$one"'"]}'
	call 200 POST actions/remove_guids_from_pkey -d '{"pkey": "0x0011", "guids": ["'"$one"'"]}'
	call 200 PUT resources/pkeys -d '{"pkey": "0x10", "membership": "limited", "guids": ["'"$one"'"]}'
	[ "$(keys_of 1), $(keys_of 2)" = "0x7fff 0x0010, 0xffff" ]
	for path in guids guids/ 'guids/,' "guids/$one,7" '%00/guids/7'; do
		run -0 curl -s --noproxy '*' -u ann:secret -X DELETE "$URL/resources/pkeys/0x10/$path"
		holds '.error != null'
	done
	call 400 POST resources/pkeys -d '{"pkey": "0x10", "guids": ["'"$two"'", "7"]}'
	call 400 POST resources/pkeys -d '{"pkey": "0x10", "guids": ["'"$two"'"], "memberships": ["limited"]}'
	call 409 POST resources/pkeys -d '{"pkey": "0x7fff", "guids": []}'
	call 405 PUT app/ufm_version
	[ "$(keys_of 1), $(keys_of 2)" = "0x7fff 0x0010, 0xffff" ]
	call 200 DELETE "resources/pkeys/0x10/guids/$one,$two"
	call 200 GET 'resources/pkeys/0x10?guids_data=True'
	holds '.guids == []'
	call 200 DELETE resources/pkeys/0x10
	call 404 DELETE resources/pkeys/0x10
	call 404 GET resources/pkeys/0x10
	logged sm 'tenant api_pkey_0x10 (0x0010): ann at 127.0.0.1 removed the partition'
}

@test "the API wants a password, forgets an old one at a reload, and keeps to its limits" {
	serve
	call 401 GET app/ufm_version -H 'Authorization:'
	call 401 GET app/ufm_version -u ann:wrong
	call 401 GET app/ufm_version -u bob:secret
	head -c 300000 /dev/zero >large
	call 413 POST resources/pkeys --data-binary @large
	run -0 python3 "$SOURCE_DIR/tests/sim/api_load.py" "$PORT" 50 1000 secret
	[ "$output" = 200:1000 ]
	call 200 GET 'resources/pkeys?guids_data=true'
	holds '[.[].guids[]] | length == 1000'
	printf '\xef\xbb\xbf# users\r\n\r\n ann : %s \r\n' "$(openssl passwd -5 other)" >users
	ask reload
	call 401 GET app/ufm_version
	call 200 GET app/ufm_version -u ann:other
	: >users
	run -1 ask reload
	call 200 GET app/ufm_version -u ann:other
}

@test "with a certificate the API speaks TLS alone" {
	cd "$BATS_TEST_TMPDIR"
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=sm \
		-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem 2>/dev/null
	serve --api_tls_cert cert.pem --api_tls_key key.pem
	run ! curl -s --noproxy '*' -u ann:secret "$URL/app/ufm_version"
	URL=https${URL#http}
	call 200 POST resources/pkeys --cacert cert.pem -d '{"pkey": "0x10", "guids": []}'
}

@test "an API without private keys, users or TLS is a mistake" {
	refused() {
		run -2 "$DAEMON" --check-config "${@:2}"
		[[ $output == *"$1"* ]]
	}
	cd "$BATS_TEST_TMPDIR"
	echo "ann:$(openssl passwd -6 secret)" >users
	local api=("${KEYS[@]}" --api_listen 8443 --api_users_file users)
	run -0 "$DAEMON" --check-config "${api[@]}"
	refused '"m_key 0xSECRET" and "sm_key 0xSECRET"' "${api[@]:4}"
	refused 'needs api_users_file' "${api[@]:0:6}"
	refused 'passwords need TLS' "${api[@]}" --api_listen '[::]:8443'
	refused 'go together' "${api[@]}" --api_tls_key users
	refused 'api_tls_cert users:' "${api[@]}" --api_tls_cert users --api_tls_key users
	for hash in hunter2 "$(openssl passwd -apr1 a)" "$(openssl passwd -6 a | cut -c-90)"; do
		echo "ann:$hash" >users
		refused 'users:1: expected USER:HASH' "${api[@]}"
		[[ $output != *"$hash"* ]]
	done
}
