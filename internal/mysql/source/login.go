package source

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
)

const methodRemedy = "give binlogd an account with a password under caching_sha2_password, or on MariaDB mysql_native_password or ed25519"

// loginHalt is local, since another replica may have another account.
func loginHalt(format string, args ...any) error {
	return &fault.Error{Component: fault.Source, Local: true, Halt: true, Err: fmt.Errorf(format, args...)}
}

// cleartextSwitch begins the packet by which a server asks for the password itself.
const cleartextSwitch = "\xfe" + mysql.AUTH_CLEAR_PASSWORD + "\x00"

// cleartextGuard keeps that packet from the library, which would answer it even without TLS.
type cleartextGuard struct {
	net.Conn
	// watching is set during a login without TLS.
	watching, refused bool
	// recent holds enough of what was read to find a request that arrives in pieces.
	recent []byte
}

func (g *cleartextGuard) Read(p []byte) (int, error) {
	n, err := g.Conn.Read(p)
	if !g.watching {
		return n, err
	}
	g.recent = append(g.recent[max(len(g.recent)-len(cleartextSwitch), 0):], p[:n]...)
	g.refused = g.refused || bytes.Contains(g.recent, []byte(cleartextSwitch))
	if g.refused {
		return 0, errors.New("the server asks for the password in clear")
	}
	return n, err
}

func cleartextError(addr string) error {
	return loginHalt("%s asks for the login method %s (cleartext, as for PAM, LDAP or IAM), which binlogd uses only over TLS, "+
		"so the password was not sent; set source.tls.enabled or source.tls.ca_file, or %s", addr, mysql.AUTH_CLEAR_PASSWORD, methodRemedy)
}

// methodComplaint matches the library's two errors for a method that it lacks. It tells the name in no other way.
var methodComplaint = regexp.MustCompile(`auth plugin '(.*)' is not supported|unknown auth plugin name '(.*)'`)

// unknownMethod returns the login method that err is about, if it is about one.
func unknownMethod(err error) string {
	match := methodComplaint.FindStringSubmatch(err.Error())
	if match == nil {
		return ""
	}
	return match[1] + match[2]
}

func methodError(addr, method string) error {
	var known, remedy string
	switch method {
	case mysql.AUTH_CLEAR_PASSWORD:
		known = " (cleartext) as the server's default"
	case "dialog":
		known, remedy = " (PAM)", ", or start MariaDB with pam_use_cleartext_plugin and turn on source.tls"
	case "parsec":
		known = " (PARSEC)"
	case "authentication_ldap_sasl_client":
		known, remedy = " (LDAP with SASL)", ", or use authentication_ldap_simple and turn on source.tls"
	case "auth_gssapi_client", "authentication_kerberos_client":
		known = " (Kerberos)"
	case "AWSAuthenticationPlugin", "authentication_oci_client":
		known = " (IAM)"
	}
	return loginHalt("%s asks for the login method %.64q%s, which binlogd cannot use; %s%s", addr, method, known, methodRemedy, remedy)
}

// refuseToken recognises the IAM tokens of Amazon and Google. One would do for a
// login over TLS now, and fail at the first reconnect after it has expired.
func refuseToken(cfg config.Source) error {
	const shortestToken = 100
	password := string(cfg.Password)
	if len(password) < shortestToken || !strings.Contains(password, "X-Amz-Signature=") && !strings.HasPrefix(password, "ya29.") {
		return nil
	}
	return loginHalt("the source's password is a token for the login method IAM, which binlogd cannot use: "+
		"it expires within an hour, and binlogd does not renew it; %s", methodRemedy)
}
