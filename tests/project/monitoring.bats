#!/usr/bin/env bats
# The alert rules and the dashboard. tests/sim/live.bats holds their metrics against a daemon's.

@test "each alert fires on its fault, and none on a sound subnet" {
	cd "$SOURCE_DIR"
	promtool check rules etc/prometheus-alerts.yml
	promtool test rules tests/project/alerts.yml
	while read -r alert; do
		grep -q "alertname=\"$alert\"" tests/project/alerts.yml
	done < <(sed -n 's/.*- alert: //p' etc/prometheus-alerts.yml)
}

@test "each query of the dashboard is valid PromQL" {
	jq '{groups: [{name: "dashboard", rules: [.panels[].targets[].expr |
		{record: "query", expr: gsub("\\$__rate_interval"; "1m")}]}]}' \
		"$SOURCE_DIR/etc/grafana-dashboard.json" >"$BATS_TEST_TMPDIR/queries.yml"
	run promtool check rules --lint=none "$BATS_TEST_TMPDIR/queries.yml"
	[ "$status" -eq 0 ]
	[[ $output =~ SUCCESS:\ [1-9][0-9]\ rules ]]
}
