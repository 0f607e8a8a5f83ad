# shellcheck shell=bash
# The fat trees that are measured, by their hosts.

# shellcheck disable=SC2034
declare -A TREES=([128]="levels=3 radix=8" [648]="levels=2 radix=36" [3456]="levels=3 radix=24"
	[11664]="levels=3 radix=36" [40960]="levels=3 radix=64 pods=40")
