# shellcheck shell=dash
# Two tenants are made through the API, as Kubernetes does it, and a host moves between them. Each
# host has only its parent interface, which follows the P_Key at index 0.

# shellcheck source=tests/kernel/guest/lib.sh
. /bed/lib.sh

# post PATH P_KEY HOST...
post() {
	local path="$1" pkey="$2" guids='' host
	shift 2
	for host; do guids="$guids${guids:+,}\"$(port_guid "$host" | cut -c3-)\""; done
	wget -q -O /dev/null --post-data "{\"pkey\": \"$pkey\", \"index0\": true, \"guids\": [$guids]}" \
		"http://ann:secret@127.0.0.1:8080/ufmRest/$path" || give_up "the API refuses $path"
}

/usr/sbin/ip link set lo up
echo "ann:$(mkpasswd -m sha512 secret)" >users
bring_up 0 --m_key 0x5ec2e7 --sm_key 0x5ec2e8 --api_listen 8080 --api_users_file users
for host in 1 2 3 4 5; do add_ipoib "host$host" $host; done
within 30 pings host1 "$(address 3)" || give_up "no ping before there are tenants"

# A port shows its key only to one who has it, and none is to hold the one that hosts may have seen.
smpquery -C vib3 -K -y 0x5ec2e7 portinfo "$(lid 1)" 1 >port.txt
grep -q '^ProtectBits:\.*1$' port.txt || short "a host has no M_Key"
grep -q '^Mkey:\.*0x0*$' port.txt || short "a host has the shared M_Key"

post resources/pkeys 0x0011 1 2 5
post resources/pkeys 0x0012 3 4
within 30 pings host1 "$(address 2)" || short "no ping within red"
within 30 pings host5 "$(address 1)" || short "no ping within red"
within 30 pings host3 "$(address 4)" || short "no ping within blue"
! pings host1 "$(address 3)" || short "red reaches blue"
! pings host4 "$(address 2)" || short "blue reaches red"

# After two changes of its P_Key in a row, IPoIB shows a carrier before it has joined, and drops
# what is sent. So the driver is asked, and without a pause, in which a late tree could catch up.
mount -t debugfs none /sys/kernel/debug
joined() {
	grep -A 3 'ff12:401b:8012:0:0:0:ffff:ffff' /sys/kernel/debug/ipoib/ib5_mcg | grep -q 'complete: *yes'
}
moved_at=$(ask now)
post actions/remove_guids_from_pkey 0x0011 5
post resources/pkeys 0x0012 5
until joined; do
	[ $(($(ask now) - moved_at)) -lt 30000 ] || give_up "the host that was moved does not join"
done
joined_ms=$(($(ask now) - moved_at))
pings host5 "$(address 4)" || short "the first ping of the host that was moved is lost"
moved_ms=$(($(ask now) - moved_at))
figure "a moved host has joined its new tenant after $joined_ms ms, and pings it after $moved_ms ms"
[ $moved_ms -lt 1000 ] || short "the move takes more than a second"
! pings host5 "$(address 1)" || short "the host that was moved still reaches red"
! pings host2 "$(address 5)" || short "red still reaches the host that was moved"
ibsmctl diag --state-dir "$state" --json >diag.json || true
grep -q 'in no tenant can reach one' diag.json || short "diag misses the hosts of no tenant"
! grep -q 'not given\|cannot be read back\|Tenants meet' diag.json || short "diag finds a breach"
