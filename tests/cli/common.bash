# For the tests of ibsmctl: each runs in a folder of its own, with the sample files in $INPUTS.

bats_require_minimum_version 1.5.0

setup() {
	export PATH=$BUILD_DIR/bin:$PATH INPUTS=$SOURCE_DIR/tests/inputs
	cd "$BATS_TEST_TMPDIR" || return
}

# The output of the last `run` holds each of these texts.
# shellcheck disable=SC2154
says() {
	local text

	for text; do
		[[ $output == *"$text"* ]] || {
			printf 'expected "%s" in:\n%s\n' "$text" "$output"
			return 1
		}
	done
}

# The output of the last `run` is JSON for which this jq expression is true.
holds() {
	jq -e "$@" <<<"$output" >/dev/null || {
		printf 'expected %s of:\n%s\n' "$*" "$output"
		return 1
	}
}
