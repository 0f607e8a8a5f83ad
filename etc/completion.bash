# shellcheck shell=bash
# Bash completion for opensm-lite and ibsmctl. Options and commands come from their --help.

_opensm_lite_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "${COMP_WORDS[COMP_CWORD]}")
}

_opensm_lite() {
	local help=("$1") previous=${COMP_WORDS[COMP_CWORD - 1]}
	COMPREPLY=()
	if [[ ${1##*/} == ibsmctl ]]; then
		if ((COMP_CWORD == 1)); then
			_opensm_lite_offer "$("$1" --help | awk '/^  [a-z]+  / { print $1 }')"
			return
		fi
		help+=("${COMP_WORDS[1]}")
	fi
	if [[ ${COMP_WORDS[COMP_CWORD]} == -* ]]; then
		_opensm_lite_offer "$("${help[@]}" --help 2>/dev/null | grep -oE -- '--[a-zA-Z][a-z_-]+' | grep -v -e '--KEY' | sort -u)"
	elif [[ $previous == -R || $previous == --routing_engine ]]; then
		_opensm_lite_offer "auto ftree updn turns renamed file minhop"
	elif [[ $previous == export ]]; then
		_opensm_lite_offer "slurm slurm-block dot csv json"
	elif [[ $previous == tenant ]]; then
		_opensm_lite_offer "add remove"
	elif [[ $previous == gen ]]; then
		_opensm_lite_offer "fat-tree rail ring torus hyperx dragonfly dragonfly+ slimfly random"
	fi
}

complete -o default -F _opensm_lite opensm-lite ibsmctl
