package plan

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func trustPolicy(principal, condition string) string {
	return `{"Statement":[{"Action":["sts:AssumeRole","s3:GetObject"],"Effect":"Allow","Principal":{"AWS":"` + principal + `"},` +
		`"Sid":"VendorAccess"` + condition + `}],"Version":"2012-10-17"}`
}

func externalID(id string) string {
	return `,"Condition":{"StringEquals":{"sts:ExternalId":"` + id + `"}}`
}

// A maskingCase is a value that a plan does not mark, beside one that it does.
// Its hidden and shown words are judged in the plan's views and in a log.
type maskingCase struct {
	name   string
	marked string // a sensitive variable
	text   string // an attribute of another resource; or else
	object string // that, as JSON
	// repeated makes marked an attribute of the same resource.
	repeated      bool
	hidden, shown string
}

func maskingCases() []maskingCase {
	const (
		vendor = "arn:aws:iam::999999999999:root"
		chart  = "environment: production\nimage:\n  pullPolicy: IfNotPresent\n  tag: shop:1.4.0\nlogin: opensesame\npassword: Vt8mQ2xLp4Rz\n"
		boot   = "#!/bin/bash\nset -euo pipefail\napt-get install -y nginx\n"
	)
	long := "password: Vt8mQ2xLp4Rz\n"
	for i := range 100 {
		long += fmt.Sprintf("service%d: {mode: x}\nowner%d: accounting\n", i, i)
	}
	pretty, _ := json.MarshalIndent(json.RawMessage(trustPolicy(vendor, externalID("ext-7f3a9c21d4"))), "", "  ")
	return []maskingCase{
		// What documents share stays readable.
		{name: "another policy", marked: trustPolicy(vendor, externalID("ext-7f3a9c21d4")), text: trustPolicy("*", ""), shown: "* sts:AssumeRole s3:GetObject 2012-10-17 VendorAccess Principal"},
		{name: "another external ID", marked: trustPolicy(vendor, externalID("acme-vendor")), text: trustPolicy(vendor, externalID("other-vendor")), shown: vendor + " other-vendor VendorAccess"},
		{name: "an indented policy", marked: string(pretty), text: strings.ReplaceAll(strings.ReplaceAll(string(pretty), vendor, "*"), "7f3a9c21d4", "public"), shown: "* s3:GetObject Effect ext-public"},
		{name: "an address range", marked: `{"office":"10.20.0.0/16","egress":"0.0.0.0/0","password":"made-up-Pw-7731"}`, text: "10.20.0.0/16 0.0.0.0/0 made-up-Pw-7731", shown: "10.20.0.0/16 0.0.0.0/0", hidden: "made-up"},
		{name: "another chart's values", marked: chart, text: "environment: production\nimage:\n  pullPolicy: IfNotPresent\n  tag: shop:1.4.0\nreplicas: 0\n", shown: "production IfNotPresent shop:1.4.0 pullPolicy"},
		{name: "another script", marked: boot + "join Kq3vT9wXn5Lb\n", text: boot + "echo Kq3vT9wXn5Lb\n", shown: "pipefail nginx", hidden: "Kq3v"},
		{name: "another URL", marked: "postgres://app:opensesame@orders.database.example.com:5432/shop?sslmode=require", text: "postgres://orders.database.example.com:5432/shop?sslmode=require opensesame", shown: "orders.database.example.com:5432/shop?sslmode=require", hidden: "opensesame"},
		{name: "a word of a long document", marked: long, text: "owner7: accounting", shown: "accounting"},

		// A part that may be the secret does not.
		{name: "generated", marked: `{"a":"ext-7f3a9c21d4","b":"qzkxvbnmwr","c":"aBcDeFgHiJ","d":"ab12-cd34-ef56","e":"hunter2","f":"Summer-2024"}`, text: "ext-7f3a9c21d4 qzkxvbnmwr aBcDeFgHiJ ab12-cd34-ef56 hunter2 Summer-2024", hidden: "7f3a qzkx aBcD cd34 hunter Summer"},
		{name: "a generated key or comment", marked: "# was Mz6pY1cHs8Je\nKq3vT9wXn5Lb: admin\n", text: "Mz6pY1cHs8Je Kq3vT9wXn5Lb", hidden: "Mz6p Kq3v"},
		{name: "under a credential's name", marked: `{"id":"Kq3vT9wXn5Lb","passwords":["opensesame"],"secrets":{"db":"swordfish"},"sts:ExternalId":"acme-vendor","salt":"himalayan","token":"10.20.30.40"}`, text: "opensesame swordfish acme-vendor himalayan 10.20.30.40", hidden: "opensesame swordfish acme himalayan 10.20"},
		{name: "under one in YAML", marked: "id: Kq3vT9wXn5Lb\nstringData:\n  db: opensesame\ntokens:\n- swordfish\nenv:\n- name: DB_PASS\n  value: himalayan\n", text: "opensesame swordfish himalayan", hidden: "opensesame swordfish himalayan"},
		{name: "under one in TOML", marked: "id = \"Kq3vT9wXn5Lb\"\ntokens = [\"opensesame\", \"swordfish\"]\n", text: "opensesame swordfish", hidden: "opensesame swordfish"},
		{name: "in base64", marked: "id: Kq3vT9wXn5Lb\ndb: " + base64.StdEncoding.EncodeToString([]byte("opensesame")), text: "opensesame", hidden: "opensesame"},
		{name: "a phrase", marked: `{"id":"Kq3vT9wXn5Lb","a":"correct horse battery"}`, text: "is correct horse battery", hidden: "horse"},
		{name: "nothing else accounts for the mark", marked: `{"login":"opensesame","range":"10.20.0.0/16"}`, text: "opensesame 10.20.0.0/16", hidden: "opensesame", shown: "10.20.0.0/16"},
		{name: "a line of what is no document", marked: "abandoned\nbalconies\n", text: "balconies", hidden: "balconies"},
		{name: "marked on its own", marked: "10.20.0.0/16", text: "from 10.20.0.0/16", hidden: "10.20"},

		// Nor does a copy.
		{name: "a copy", marked: trustPolicy(vendor, externalID("ext-7f3a9c21d4")), text: "sent " + string(pretty) + " twice", hidden: "999999 VendorAccess 7f3a", shown: "twice"},
		{name: "a copy in lines", marked: chart, text: "sent:\n  " + strings.ReplaceAll(chart, "\n", "\n  ") + "twice", hidden: "production opensesame Vt8m", shown: "twice"},
		{name: "a copy in base64", marked: boot, text: base64.StdEncoding.EncodeToString([]byte(boot)), hidden: "IyEv"},
		{name: "a long copy", marked: long, text: "sent:\n" + long + "twice", hidden: "accounting owner Vt8m", shown: "twice"},
		{name: "a provider's copy", marked: chart, repeated: true, text: `{"environment":"production","image":{"pullPolicy":"IfNotPresent","tag":"shop:1.5.0"},"login":"opensesame","password":"Vt8mQ2xLp4Rz"}`, hidden: "opensesame Vt8m"},
		{name: "a resource's other policy", marked: trustPolicy(vendor, externalID("ext-7f3a9c21d4")), repeated: true, text: trustPolicy(vendor, ""), shown: "VendorAccess " + vendor},

		// A name with "secret" in it hides a credential, and not what says which or how.
		{name: "names of secrets", object: `{"existing_secret":"pg-new","image_pull_secret":"registry-new","secrets":["projects/shop/secrets/payroll-db"],"values":"auth:\n  existingSecret: cache-new\n"}`, shown: "pg-new registry-new payroll-db cache-new"},
		{name: "a name in a pair", object: `[{"name":"auth.existingSecret","value":"pg-new"},{"name":"auth.secret","value":"swordfish"}]`, shown: "pg-new", hidden: "swordfish"},
		{name: "a list of names", object: `{"imagePullSecrets":["registry-new"]}`, shown: "registry-new"},
		{name: "no names of secrets", object: `{"existing_secret":"Kq3vT9wXn5Lb","image_pull_secret":"7f3a9c21d4","client_secret":"pg-new"}`, hidden: "Kq3v 7f3a pg-new"},
		{name: "permissions", object: `{"secrets":["purge","secretsmanager:GetSecretValue"],"id-token":"write","SECRET_PERMISSIONS":["recover"]}`, shown: "purge GetSecretValue write recover"},
		{name: "no permissions", object: `{"password":"admin","credentials":"deploy:Sunshine"}`, hidden: "admin Sunshine"},
		{name: "a file mode", object: `{"secret":{"default_mode":"0444","secret_name":"tls-new"},"password":"0555"}`, shown: "0444 tls-new", hidden: "0555"},
		{name: "yes or no", object: `{"env":[{"name":"REQUIRE_API_KEY","value":"yes"},{"name":"AUTH_TOKEN","value":"enabled"},{"name":"API_KEY","value":"yessir"}],"access_token":"hours"}`, shown: `"yes" enabled hours`, hidden: "yessir"},
	}
}

func TestWhatMaskingHidesAndShows(t *testing.T) {
	for _, tc := range maskingCases() {
		value, log := tc.object, tc.object
		if tc.object == "" {
			value, log = toJSON(t, tc.text), tc.text
		}
		if tc.repeated { // the tool lays the copy out a value to a line
			log = strings.NewReplacer(",", "\n", `":`, `" = `).Replace(log)
		}
		members := `"after":{"v":` + value + `}`
		if tc.repeated {
			members = `"after":{"m":` + toJSON(t, tc.marked) + `,"v":` + value + `},"after_sensitive":{"m":true}`
		}
		plan := withVariable(planOf(resource("a.b", "create", members)), toJSON(t, tc.marked))
		secrets, err := FindSecrets(t.Context(), source(plan))
		must(t, err)

		for where, got := range map[string]string{"views": views(t, plan), "log": mask(t, log+"\n", secrets)} {
			for word := range strings.FieldsSeq(tc.hidden) {
				if !strings.Contains(log, word) {
					t.Errorf("%s: %s is not there to hide", tc.name, word)
				}
				if strings.Contains(got, word) {
					t.Errorf("%s: %s is in the %s: %.600s", tc.name, word, where, got)
				}
			}
			for word := range strings.FieldsSeq(tc.shown) {
				if !strings.Contains(got, word) {
					t.Errorf("%s: %s is not in the %s: %.600s", tc.name, word, where, got)
				}
			}
		}
	}
}

// A terraform_data's old output is its marked input, which the tool prints.
func TestAnEchoHidesOtherTextOnlyIfItIsLaidOutAnew(t *testing.T) {
	for document, want := range map[string]string{
		"login: opensesame\npassword: Vt8mQ2xLp4Rz\n":      "opensesame",
		`{"login":"opensesame","password":"Vt8mQ2xLp4Rz"}`: "(sensitive)",
	} {
		plan := planOf(fmt.Sprintf(`{"address":"terraform_data.a","type":"terraform_data","change":{"actions":["delete"],`+
			`"before":{"input":%s,"output":%[1]s},"before_sensitive":{"input":true}}}`, toJSON(t, document)))
		secrets, err := FindSecrets(t.Context(), source(plan))
		must(t, err)
		if got := mask(t, "opensesame", secrets); got != want {
			t.Errorf("%q: got %s", document, got)
		}
	}
}
