package rigline

import (
	"crypto/tls"
	"crypto/x509"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

// TLS names PEM files. Each may be empty.
type TLS struct {
	// CA vouches for the server, in place of the system's authorities.
	CA string
	// Cert and Key are the client's own, for a server that asks for them.
	Cert, Key string
}

// WithTLS reads the files, and gives the option for Connect.
func WithTLS(files TLS) (grpc.DialOption, error) {
	config := &tls.Config{}
	if files.CA != "" {
		pem, err := os.ReadFile(files.CA)
		if err != nil {
			return nil, fail("not_found", "Cannot read the CA: %v", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fail("invalid_argument", "%s holds no certificate in PEM.", files.CA)
		}
	}
	if files.Cert != "" || files.Key != "" {
		own, err := tls.LoadX509KeyPair(files.Cert, files.Key)
		if err != nil {
			return nil, fail("invalid_argument", "Cannot use Cert and Key: %v", err)
		}
		config.Certificates = []tls.Certificate{own}
	}
	return grpc.WithTransportCredentials(credentials.NewTLS(config)), nil
}
