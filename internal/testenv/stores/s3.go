package stores

import (
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/s3"
	"github.com/planstore/planstore/internal/testenv"
)

// Every S3 server here takes these credentials, whose shape is Garage's.
const (
	AccessKey = "GK0123456789abcdef01234567"
	SecretKey = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"
)

const (
	region       = "us-east-1"
	seaweedAdmin = "admin"
)

type s3Server struct {
	admin   *awss3.Client
	rootCAs *x509.CertPool
	caFile  string
}

func newS3Server(endpoint, adminKey string) *s3Server {
	return &s3Server{admin: awss3.New(awss3.Options{
		BaseEndpoint: &endpoint, Region: region, UsePathStyle: true, Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider(adminKey, SecretKey, ""),
	})}
}

func (s *s3Server) createBucket(t testing.TB, name string) {
	_, err := s.admin.CreateBucket(context.Background(), &awss3.CreateBucketInput{Bucket: &name})
	must(t, err)
}

func (s *s3Server) open(t testing.TB, b *Bucket, endpoint string) {
	b.URL = "s3://" + b.Name + "?" + url.Values{"endpoint": {endpoint}, "region": {region}, "path-style": {"true"}}.Encode()
	b.Env = []string{
		"AWS_ACCESS_KEY_ID=" + AccessKey, "AWS_SECRET_ACCESS_KEY=" + SecretKey, "AWS_SESSION_TOKEN=", "AWS_PROFILE=",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_CA_BUNDLE=" + s.caFile, "AWS_EC2_METADATA_DISABLED=true",
	}
	raw, err := s3.Open(context.Background(), s3.Config{
		Bucket: b.Name, Endpoint: endpoint, Region: region, PathStyle: true,
		AccessKey: AccessKey, SecretKey: SecretKey, RootCAs: s.rootCAs,
	})
	must(t, err)
	t.Cleanup(func() { raw.Close() })
	b.Raw = raw
}

func (s *s3Server) putFolderMarker(t testing.TB, bucket string, folder blob.Prefix) {
	_, err := s.admin.PutObject(context.Background(), &awss3.PutObjectInput{Bucket: &bucket, Key: aws.String(folder.String())})
	must(t, err)
}

// awaitS3 waits until the server stores objects. It takes two buckets to be
// sure: a new SeaweedFS serves the first at once and the next after 20 seconds.
func (s *Store) awaitS3(t testing.TB, adminKey string, p *testenv.Process) {
	t.Helper()
	server := newS3Server(s.Endpoint, adminKey)
	s.server = server
	stores := func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		defer cancel()
		name := bucketName()
		if _, err := server.admin.CreateBucket(ctx, &awss3.CreateBucketInput{Bucket: &name}); err != nil {
			return err
		}
		_, err := server.admin.PutObject(ctx, &awss3.PutObjectInput{Bucket: &name, Key: &name, Body: strings.NewReader(name)})
		return err
	}
	p.Await(t, stores)
	p.Await(t, stores)
}

func (s *Store) startMinIO(t testing.TB, host string) {
	t.Helper()
	minio := testenv.Tool(t, "minio")
	address := net.JoinHostPort(host, testenv.FreePort(t, host))
	s.Endpoint = "http://" + address
	env := []string{"MINIO_ROOT_USER=" + AccessKey, "MINIO_ROOT_PASSWORD=" + SecretKey, "MINIO_UPDATE=off", "MINIO_BROWSER=off"}
	s.awaitS3(t, AccessKey, s.sandbox.Start(t, env, minio, "server", "data", "--address", address))
}

func (s *Store) startGarage(t testing.TB) {
	t.Helper()
	garage := testenv.Tool(t, "garage")
	address, rpc := testenv.IPv4+":"+freePort(t), testenv.IPv4+":"+freePort(t)
	s.Endpoint = "http://" + address
	config := s.sandbox.WriteFile(t, "garage.toml", fmt.Sprintf(`metadata_dir = "%[1]s/meta"
data_dir = "%[1]s/data"
replication_factor = 1
db_engine = "sqlite" # the default, LMDB, fails on long keys
rpc_bind_addr = %[2]q
rpc_public_addr = %[2]q
rpc_secret = %[3]q
[s3_api]
s3_region = %[4]q
api_bind_addr = %[5]q
`, s.sandbox.Dir, rpc, SecretKey, region, address))
	p := s.sandbox.Start(t, []string{"RUST_LOG=warn"}, garage, "-c", config, "server")

	admin := func(args ...string) (out []byte) {
		p.Await(t, func() (err error) {
			var stderr strings.Builder
			cmd := exec.Command(garage, append([]string{"-c", config}, args...)...)
			cmd.Stderr = &stderr
			if out, err = cmd.Output(); err != nil {
				return fmt.Errorf("garage %v: %w: %s", args, err, &stderr)
			}
			return nil
		})
		return out
	}
	node, _, _ := strings.Cut(string(admin("node", "id", "-q")), "@")
	admin("layout", "assign", "-z", "test", "-c", "10G", node)
	admin("layout", "apply", "--version", "1")
	admin("key", "import", "--yes", AccessKey, SecretKey)
	admin("key", "allow", "--create-bucket", AccessKey)
	s.awaitS3(t, AccessKey, p)
}

func (s *Store) startSeaweedFS(t testing.TB) {
	t.Helper()
	weed := testenv.Tool(t, "weed")
	port := freePort(t)
	s.Endpoint = "http://" + testenv.IPv4 + ":" + port
	// Only the admin may create buckets: an admin's PUT creates a missing one.
	identities := s.sandbox.WriteFile(t, "s3.json", fmt.Sprintf(`{"identities":[
{"name":"admin","credentials":[{"accessKey":%q,"secretKey":%[3]q}],"actions":["Admin"]},
{"name":"user","credentials":[{"accessKey":%[2]q,"secretKey":%[3]q}],"actions":["Read","Write","List"]}]}`, seaweedAdmin, AccessKey, SecretKey))
	args := []string{
		"server", "-dir=" + s.sandbox.Dir, "-ip=" + testenv.IPv4, "-ip.bind=" + testenv.IPv4, "-master.telemetry=false",
		"-s3", "-s3.port=" + port, "-s3.port.iceberg=0", "-s3.config=" + identities,
		"-master.volumeSizeLimitMB=256", "-volume.max=2000", "-volume.minFreeSpace=0", // every bucket takes volumes of its own
		"-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock",
	}
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		grpc := freePort(t)
		args = append(args, "-"+part+".port.grpc="+grpc)
		if part != "s3" {
			args = append(args, "-"+part+".port="+freePort(t))
		}
		s.sandbox.RemoveLater(t, "/tmp/seaweedfs-"+part+"-grpc-"+grpc+".sock") // no flag moves it
	}
	s.awaitS3(t, seaweedAdmin, s.sandbox.Start(t, []string{"WEED_MASTER_VOLUME_GROWTH_COPY_1=1"}, weed, args...))
}

func freePort(t testing.TB) string { return testenv.FreePort(t, testenv.IPv4) }
