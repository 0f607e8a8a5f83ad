# shellcheck shell=bash
# One headless Chromium, driven by WebDriver, with a real mouse and real keys.

# webdriver METHOD PATH [JSON]: prints the answer's value, and fails if that is an error.
webdriver() {
	local answer
	answer=$(curl -sS --noproxy '*' --max-time 120 --fail-with-body -X "$1" -d "${3:-"{}"}" "$BROWSER$2") ||
		{ echo "$answer" | cut -c 1-600 >&2 && return 1; }
	answer=${answer#'{"value":'}
	echo "${answer%'}'}"
}

# browser_start FOLDER: exports BROWSER and BROWSER_PID.
browser_start() {
	local port flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-sync
		--disable-background-networking --disable-component-update --disable-smooth-scrolling
		"--user-data-dir=$1/profile")
	((EUID)) || flags+=(--no-sandbox)
	HOME=$1 TMPDIR=$1 chromedriver --port=0 >"$1/chromedriver.log" 2>&1 3>&- &
	export BROWSER_PID=$!
	until port=$(grep -oP 'started successfully on port \K\d+' "$1/chromedriver.log"); do
		kill -0 "$BROWSER_PID" || return
		sleep 0.1
	done
	export BROWSER=http://127.0.0.1:$port/session
	BROWSER+=/$(webdriver POST "" "$(printf '%s\n' "${flags[@]}" |
		jq -Rnc '{capabilities: {alwaysMatch: {"goog:chromeOptions": {args: [inputs]}}}}')" | jq -r .sessionId)
}

browser_stop() {
	[[ -n ${BROWSER_PID:-} ]] || return 0
	webdriver DELETE "" >/dev/null || true
	kill "$BROWSER_PID"
}

# devtools COMMAND PARAMETERS
devtools() {
	webdriver POST /goog/cdp/execute "{\"cmd\": \"$1\", \"params\": $2}" >/dev/null
}

# browse FILE[#PLACE] [WIDTH HEIGHT]: the query has it loaded anew.
browse() {
	local file=${1%%#*}
	devtools Emulation.setDeviceMetricsOverride \
		"{\"width\": ${2:-1400}, \"height\": ${3:-850}, \"deviceScaleFactor\": 1, \"mobile\": false}"
	webdriver POST /url "{\"url\": \"file://$PWD/$file?$EPOCHREALTIME${1#"$file"}\"}" >/dev/null
}

# ask EXPRESSION [ARGUMENT...]: its value as JSON, with the names of probe.js, once the page is at rest.
ask() {
	webdriver POST /execute/sync "$(jq -nc --rawfile probe "$SOURCE_DIR/tests/page/probe.js" --arg code "$1" \
		'{script: "\($probe | gsub("\nexport "; "\n"))\nawait settle(); return (\($code));", args: $ARGS.positional}' \
		--args -- "${@:2}")"
}

# expect EXPRESSION JSON
expect() {
	local answer
	answer=$(ask "$1") || return
	[[ $answer == "$2" ]] || { printf '%s\n is: %s\nnot: %s\n' "$1" "$answer" "$2" && return 1; }
}

# mouse POINT-EXPRESSION JQ-ACTIONS: the actions know $x and $y.
mouse() {
	local point
	point=$(ask "$1") || return
	webdriver POST /actions "$(jq -c ".[0] as \$x | .[1] as \$y | {actions: [$2]}" <<<"$point")" >/dev/null
}

# drag POINT-EXPRESSION DX DY
# shellcheck disable=SC2016
drag() {
	mouse "$1" '{type: "pointer", id: "mouse", actions: [{type: "pointerMove", x: $x, y: $y, duration: 0},
		{type: "pointerDown", button: 0}, {type: "pointerMove", x: ($x + '"$2"'), y: ($y + '"$3"'), duration: 0},
		{type: "pointerUp", button: 0}]}'
}

click_at() {
	drag "$1" 0 0
}

# click SELECTOR [TEXT]
click() {
	click_at "pointOn('$1', '${2:-}')"
}

# wheel POINT-EXPRESSION PIXELS
# shellcheck disable=SC2016
wheel() {
	mouse "$1" '{type: "wheel", id: "wheel", actions: [{type: "scroll", x: $x, y: $y, deltaX: 0, deltaY: '"$2"'}]}'
}

# press KEY...: each a name of the list below, or text.
press() {
	webdriver POST /actions "$(jq -nc '{Tab: "\ue004", Enter: "\ue007", Escape: "\ue00c", Right: "\ue014"} as $named
		| {actions: [{type: "key", id: "keys", actions: [$ARGS.positional[] | $named[.] // split("")[]
			| {type: "keyDown", value: .}, {type: "keyUp", value: .}]}]}' --args -- "$@")" >/dev/null
}

# print_to FILE
print_to() {
	webdriver POST /print | jq -r . | base64 -d >"$1"
}
