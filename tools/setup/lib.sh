# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# What the set-up scripts share: messages, the cache, and stages that can be
# interrupted at any point.

# shellcheck disable=SC2034 # for those who source this
setup_dir=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck disable=SC2034
cache=${RIPTIDE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/riptide}

say() {
	printf 'riptide: %s\n' "$*" >&2
}

die() {
	say "$@"
	exit 1
}

# Prints a list file's words, without its comments.
words() {
	sed 's/#.*//' "$1" | tr -s '[:space:]' '\n' | sed '/^$/d'
}

# Prints a short digest of the arguments.
digest() {
	printf '%s\n' "$@" | sha256sum | cut -c1-12
}

# stage DIR TITLE COMMAND...
#
# Makes DIR by running "COMMAND... DIR", unless that was done before. DIR counts
# as made only once its stamp exists, so an interrupted stage starts afresh. A
# second caller waits for the first.
stage() {
	local dir=$1 title=$2
	shift 2
	[[ -e $dir.done ]] && return
	mkdir -p "$(dirname "$dir")"
	(
		exec 9>"$dir.lock"
		flock -n 9 || { say "waiting for another run: $title" && flock 9; }
		[[ -e $dir.done ]] && exit
		say "$title"
		rm -rf "$dir"
		mkdir "$dir"

		report_progress "$dir.log" "$BASHPID" 9>&- &
		local reporter=$! status
		set +e
		(
			set -e
			forget_caller
			"$@" "$dir"
		) >"$dir.log" 2>&1 </dev/null
		status=$?
		kill "$reporter"
		if ((status)); then
			tail -n 25 "$dir.log" >&2
			die "failed: $title (the whole log is $dir.log)"
		fi
		touch "$dir.done"
	) >&2
}

# A stage is shared by every later caller, so nothing of this one's may reach it: neither make's
# flags, nor open descriptors, such as make's job server. mmdebstrap hands its own descriptors to
# dash, which takes none above 9.
forget_caller() {
	local path descriptor
	unset MAKEFLAGS MFLAGS MAKELEVEL
	for path in "/proc/$BASHPID/fd"/*; do
		descriptor=${path##*/}
		((descriptor <= 2)) || exec {descriptor}>&-
	done
}

# Shows the last line of log $1 now and then, for as long as process $2 lives.
report_progress() {
	local start=$SECONDS
	while sleep 1 >/dev/null 2>&1 && kill -0 "$2" 2>/dev/null; do
		(((SECONDS - start) % 20)) ||
			printf '  %4d s  %.64s\n' $((SECONDS - start)) "$(tail -n 1 "$1")"
	done
}

# Runs apt-get with its state in folder $1, since the root is read-only.
apt_in() {
	local state=$1
	shift
	mkdir -p "$state/lists/partial" "$state/archives/partial"
	apt-get -q -o Dir::State::Lists="$state/lists" -o Dir::Cache="$state" \
		-o APT::Sandbox::User=root -o Acquire::Retries=3 "$@"
}
