#!/bin/sh
# Makes ../demo again with OpenTofu (last with 1.11.5). Each run holds what
# Burrito's runner would upload. See ../plans/tofu.sh for the settings.
set -eu
cd "$(dirname "$0")"
. ../plans/tofu.sh
rm -rf ../demo

new_run() {
	run=../demo/$1
	mkdir -p "$run"
}

plan() {
	new_run "$1"
	configure "$2"
	run_tofu plan -out=plan.bin >"$run/run.log" 2>&1
	show_plan "$run"
	cp "$work/plan.bin" "$run"
	printf %s "$(sed -n 's/^\(Plan: .*\) add\(.*\) change\(.*\) destroy\.$/\1 create\2 update\3 delete/p' "$run/pretty.plan")" >"$run/short.diff"
}

apply() {
	new_run "$1"
	if run_tofu apply plan.bin >"$run/run.log" 2>&1; then
		printf 'Apply Successful' >"$run/short.diff"
	fi
}

new_workspace
plan team-a/network/01-network-plan-x7k2p network.tf
apply team-a/network/02-network-apply-m4q9d

new_workspace
configure database-1.tf
run_tofu apply -auto-approve >/dev/null
plan team-a/database/01-database-plan-b5w8n database-2.tf
plan team-a/database/02-database-plan-r2t6h database-3.tf

new_workspace
plan team-b/frontend/01-frontend-plan-c9v3j frontend.tf
apply team-b/frontend/02-frontend-apply-f6z4s
