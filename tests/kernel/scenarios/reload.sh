# shellcheck shell=dash
# Two partitions are added by SIGHUP. The hosts' child interfaces are waiting, and join the moment
# that they get the P_Key. After a refusal, IPoIB waits two seconds before it tries again.

# shellcheck source=tests/kernel/guest/lib.sh
. /bed/lib.sh

echo "Default=0x7fff, ipoib : ALL=full;" >partitions
bring_up 0 -P partitions
add_ipoib red1 1 0x8011
add_ipoib red2 2 0x8011
add_ipoib blue3 3 0x8012
add_ipoib blue4 4 0x8012
add_ipoib intruder 5 0x8011
sleep 1
! pings red1 "$(address 2)" || short "ping before the partition exists"

cat >>partitions <<END
red=0x11, ipoib : $(port_guid 1)=full, $(port_guid 2)=full;
blue=0x12, ipoib : $(port_guid 3)=full, $(port_guid 4)=full, $(port_guid 5)=full;
END
linked() { on "$1" /usr/sbin/ip -o link show "$1" | grep -q LOWER_UP; }
all_linked() { linked red1 && linked red2 && linked blue3 && linked blue4; }

tell joins-refused 0
signal_manager HUP
within 30 all_linked || give_up "the child interfaces stay down"
refused=$(ask joins-refused)
figure "children up in $took_ms ms, $refused joins refused"
[ "$refused" = 0 ] || short "joins refused"

pings red1 "$(address 2)" || short "no ping within red"
pings blue3 "$(address 4)" || short "no ping within blue"
! pings blue3 "$(address 1)" || short "blue reaches red"
! pings intruder "$(address 1)" || short "a blue host reaches red with red's P_Key"
