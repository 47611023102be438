package main

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/internal/redistest"
)

func TestTLS(t *testing.T) {
	// This is for its certificate, which is valid for 127.0.0.1, and for a port that is free.
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	addr := donor.Listener.Addr().String()
	_, port, err := net.SplitHostPort(addr)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certFile, keyFile := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	require.NoError(t, errors.Join(
		os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600)))

	server := redistest.Start(t)
	if len(server.Must(t, "CONFIG", "GET", "tls-port").([]any)) == 0 {
		t.Skip("the server is built without TLS")
	}
	for _, setting := range [][2]string{{"tls-cert-file", certFile}, {"tls-key-file", keyFile}, {"tls-auth-clients", "no"}, {"tls-port", port}} {
		server.Must(t, "CONFIG", "SET", setting[0], setting[1])
	}
	server.Must(t, "SET", "building:foo", `{"id":"foo"}`)

	distrustful, _ := command(t, "rediss://"+addr+"?max_retries=-1&dialer_retries=1", "ls", "building")
	out, _ := distrustful.CombinedOutput()
	require.Regexp(t, `\Aautomap: .*certificate.*\n\z`, string(out))
	require.Equal(t, 1, distrustful.ProcessState.ExitCode())

	trusting, _ := command(t, "rediss://"+addr, "ls", "building")
	trusting.Env = append(trusting.Env, "SSL_CERT_FILE="+certFile)
	out, err = trusting.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Equal(t, "foo\n", string(out))
}
