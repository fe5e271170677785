#!/bin/sh
# Makes each fixture again with OpenTofu (last with 1.11.5): applies its numbered
# configurations in order, and plans the last. See tofu.sh for the settings.
set -eu
cd "$(dirname "$0")"
. ./tofu.sh

for fixture in */; do
	new_workspace
	[ ! -d "$fixture/child" ] || cp -R "$fixture/child" "$work"
	set -- "$fixture"[0-9].tf
	while [ $# -gt 1 ]; do
		configure "$1"
		run_tofu apply -auto-approve >/dev/null 2>&1 || [ "$1" = deposed/2.tf ]
		shift
	done
	configure "$1"
	run_tofu plan -out=plan.bin >/dev/null 2>&1 || [ "$fixture" = errored/ ]
	show_plan "$fixture"
	if [ "$fixture" = sensitive/ ]; then
		# Its provisioner fails, and the diagnostic repeats the command.
		run_tofu apply plan.bin >"$fixture/apply.log" 2>&1 || true
	fi
done
