# Shared by the regenerate.sh scripts. TOFU names the program, and PLUGIN_DIR a
# local mirror of providers to use instead of the registry.

run_tofu() { (cd "$work" && "${TOFU:-tofu}" "$@"); }

# new_workspace starts an empty state.
new_workspace() { work=$(mktemp -d "$scratch/XXXXXX"); }

# configure FILE makes FILE the configuration.
configure() {
	cp "$1" "$work/main.tf"
	run_tofu init -input=false ${PLUGIN_DIR:+"-plugin-dir=$PLUGIN_DIR"} >/dev/null
}

# show_plan DIR saves the last plan as plan.json and pretty.plan.
show_plan() {
	run_tofu show -json plan.bin >"$1/plan.json"
	run_tofu show -no-color plan.bin >"$1/pretty.plan"
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export TF_CLI_CONFIG_FILE="$scratch/tofurc"
: >"$TF_CLI_CONFIG_FILE"
