package connect

import (
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/internal/redistest"
)

// loginErrors returns what each client says to url.
func loginErrors(t *testing.T, url string) map[string]error {
	goRedisClient, goRedisErr := GoRedis(t.Context(), url)
	if goRedisErr == nil {
		require.NoError(t, goRedisClient.Close())
	}
	rueidisClient, rueidisErr := Rueidis(url)
	if rueidisErr == nil {
		rueidisClient.Close()
	}
	return map[string]error{"go-redis": goRedisErr, "rueidis": rueidisErr}
}

// hangUp returns the address of a loopback listener that closes each connection.
func hangUp(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestAMalformedURLIsNeverQuoted(t *testing.T) {
	addr := hangUp(t)
	// Where a password makes an address out of the user and its own start, that address is the listener's too.
	for name, url := range map[string]string{
		"a space":                  "redis://me:hunter2 @ADDR",
		"a percent sign":           "redis://me:hunter2%zz@ADDR",
		"a control character":      "redis://me:hunter2@ADDR\n",
		"a slash":                  "redis://me:hunter2/x@ADDR",
		"a slash after digits":     "redis://ADDR/hunter2@ADDR",
		"two slashes":              "redis://ADDR/hunter2/x@ADDR",
		"a question mark":          "redis://ADDR?hunter2@ADDR",
		"a number sign":            "redis://ADDR#hunter2@ADDR",
		"no host":                  "redis://me:hunter2",
		"no scheme":                "hunter2:x@ADDR",
		"an unknown scheme":        "http://me:hunter2@ADDR",
		"in place of the database": "redis://ADDR/hunter2",
		"in place of a parameter":  "redis://ADDR?dial_timeout=hunter2",
	} {
		for client, err := range loginErrors(t, strings.ReplaceAll(url, "ADDR", addr)) {
			assert.EqualError(t, err, errMalformed.Error(), "%s, with %s", name, client)
		}
	}
}

func TestAURLMustNameItsServer(t *testing.T) {
	for url, ok := range map[string]bool{
		"redis://localhost":               true,
		"rediss://me:a%2Fb@[::1]:6380/1":  true,
		"unix://me:hunter2@/run/the.sock": true,
		"redis://:1234":                   false,
		"redis://:hunter2@":               false,
		"redis:me:hunter2@localhost":      false,
	} {
		assert.Equal(t, ok, wellFormed(url), url)
	}
}

func TestAFailedLoginGivesItsCauseWithoutThePassword(t *testing.T) {
	const (
		noRetries = "?max_retries=-1&dialer_retries=1"
		anyCause  = "cannot use the server in REDIS_URL: "
	)
	// A server quotes the arguments of a command that it does not know.
	withoutAuth := redistest.Start(t, "--rename-command", "AUTH", "", "--rename-command", "HELLO", "")
	for url, cause := range map[string]string{
		"unix://me:hunter2@" + filepath.Join(t.TempDir(), "none"): "dial unix",
		"redis://me:hunter2@" + hangUp(t):                         anyCause,
		"redis://me:hunter2@" + redistest.Start(t).Addr:           "WRONGPASS",
		"redis://me:hunter2@" + withoutAuth.Addr:                  anyCause,
	} {
		for client, err := range loginErrors(t, url+noRetries) {
			if assert.ErrorContains(t, err, cause, client) {
				assert.NotContains(t, err.Error(), "hunter2", client)
			}
		}
	}
}

func TestAPercentEncodedPasswordLogsIn(t *testing.T) {
	server := redistest.Start(t)
	server.Must(t, "ACL", "SETUSER", "me", "on", ">a/?#%@", "+@all")
	for client, err := range loginErrors(t, "redis://me:a%2F%3F%23%25%40@"+server.Addr) {
		assert.NoError(t, err, client)
	}
}
