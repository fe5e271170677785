package service

import (
	"fmt"
	"path/filepath"
	"testing"
)

// chartConfig has the shape that Burrito's chart renders, unused stores included.
const chartConfig = `
controller:
  mainNamespace: gitops
  namespaces: [team-a]
datastore:
  addr: ":9000"
  hostname: burrito-datastore.gitops.svc.cluster.local
  tls: false
  serviceAccounts:
    - gitops/burrito-controllers
    - gitops/burrito-server
    - gitops/burrito-runner
    - team-a/burrito-server
  storage:
    mock: false
    encryption: {enabled: false}
    azure: {container: "", storageAccount: ""}
    gcs: {bucket: ""}
    s3: {bucket: plans, usePathStyle: true}
server:
  addr: ":8080"
hermitcrab: {enabled: false}
`

func TestBurritoConfig(t *testing.T) {
	config := file(t, "burrito-config", chartConfig)
	s := mustLoad(t, config)
	equal(t, "listen", s.listen, ":9000")
	equal(t, "certificate", s.tlsCert, "")
	equal(t, "storage", s.storage, "s3://plans?path-style=true")
	equal(t, "admins", s.policy.Admins, "[{gitops burrito-controllers} {gitops burrito-server}]")
	equal(t, "tenants", s.policy.Tenants, "[{gitops burrito-runner} {team-a burrito-server}]")
	equal(t, "shared", s.policy.SharedRepositories, "[*]")

	s = mustLoad(t, file(t, "burrito-config", "DataStore: {serviceaccounts: [burrito-system/burrito-server], storage: {GCS: {bucket: plans}}}"))
	equal(t, "defaults, and keys in any case", fmt.Sprintln(s.listen, s.storage, s.policy.Admins), ":8080 gs://plans [{burrito-system burrito-server}]\n")
}

func TestBurritoPrecedence(t *testing.T) {
	words := []string{
		file(t, "burrito-config", chartConfig),
		"BURRITO_DATASTORE_ADDR=:9001", "BURRITO_DATASTORE_TLS=true", "BURRITO_CONTROLLER_MAINNAMESPACE=ops",
		"BURRITO_DATASTORE_SERVICEACCOUNTS=ops/burrito-server,gitops/burrito-server",
		"BURRITO_DATASTORE_STORAGE_S3_BUCKET=other", "BURRITO_DATASTORE_STORAGE_S3_USEPATHSTYLE=false",
	}
	describe := func(s *Settings) string {
		return fmt.Sprintln(s.listen, filepath.Base(s.tlsCert), filepath.Base(s.tlsKey), s.storage, s.policy.Admins, s.policy.Tenants, s.policy.SharedRepositories)
	}
	equal(t, "its variables over its file", describe(mustLoad(t, words...)),
		":9001 tls.crt tls.key s3://other?path-style=false [{ops burrito-server}] [{gitops burrito-server}] [*]\n")

	// Ours win from any source, but accounts add up.
	words = append(words, "--listen=:9002", "PLANSTORE_STORAGE=/data", "--admin=a/b", "--tenant=c/d",
		file(t, "config", "{tls-cert: our.crt, tls-key: our.key, shared-repositories: [commons]}"))
	equal(t, "our settings over both", describe(mustLoad(t, words...)),
		":9002 our.crt our.key /data [{a b} {ops burrito-server}] [{c d} {gitops burrito-server}] [commons]\n")

	equal(t, "sharing nothing", mustLoad(t, words[0], file(t, "config", "shared-repositories: []")).policy.SharedRepositories, "[]")
	equal(t, "TLS turned off", mustLoad(t, append(words[:3:3], "--tls-cert=", "--tls-key=")...).tlsCert, "")
}

func TestBurritoPicksAzureThenGCSThenS3ThenMock(t *testing.T) {
	words := []string{file(t, "burrito-config", "")}
	refused(t, "datastore.storage names no store", words...)
	words = append(words, "BURRITO_DATASTORE_STORAGE_MOCK=true")
	equal(t, "mock", mustLoad(t, words...).mockStorage, "true")
	for _, step := range [][2]string{
		{"S3_BUCKET=a", "s3://a?path-style=false"},
		{"GCS_BUCKET=b", "gs://b"},
		{"AZURE_CONTAINER=c", "azblob://c"},
		{"AZURE_STORAGEACCOUNT=d", "azblob://c?account=d"},
	} {
		words = append(words, "BURRITO_DATASTORE_STORAGE_"+step[0])
		s := mustLoad(t, words...)
		equal(t, step[0], fmt.Sprint(s.storage, " ", s.mockStorage), step[1]+" false")
	}
}

func TestBadBurritoConfigNamesItsKey(t *testing.T) {
	for datastore, key := range map[string]string{
		"{storage: {azure: {storageAccount: a}}}":                        "datastore.storage.azure.container",
		"{storage: {s3: plans}}":                                         "datastore.storage.s3.bucket",
		"{storage: {s3: {bucket: [a]}}}":                                 "datastore.storage.s3.bucket",
		"{storage: {s3: {bucket: 's3://plans'}}}":                        "datastore.storage",
		"{storage: {s3: {bucket: a, usePathStyle: sure}}}":               "datastore.storage.s3.usePathStyle",
		"{storage: {mock: true, encryption: {enabled: sure}}}":           "datastore.storage.encryption.enabled",
		"{storage: {mock: true}, tls: sure}":                             "datastore.tls",
		"{storage: {mock: true}, addr: 8080}":                            "datastore.addr",
		"{storage: {mock: true}, serviceAccounts: [runner]}":             "datastore.serviceAccounts",
		"{storage: {mock: true}, serviceAccounts: ['*/burrito-runner']}": "datastore.serviceAccounts",
		"{storage: {mock: true}, serviceAccounts: {a: b}}":               "datastore.serviceAccounts",
	} {
		refused(t, key, file(t, "burrito-config", "datastore: "+datastore))
	}
}
