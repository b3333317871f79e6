package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	schemePrefix = regexp.MustCompile(`^((?:jdbc:)?[A-Za-z][A-Za-z0-9+]*)://`)
	nextURL      = regexp.MustCompile(`[,\n]\s*([A-Za-z]+://)`)
	hostName     = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}$`)
)

// An address is a URL of one or more hosts. It is not parsed with net/url, which takes
// neither a list of hosts nor an unescaped password, and whose errors quote the password.
type address struct {
	scheme string
	user   *url.Userinfo // nil if there is none
	hosts  []string      // host:port
}

// parseAddress reads [scheme://][user[:password]@]host[:port][,host[:port]...][/].
// The first of the schemes is the default.
func parseAddress(text, port string, schemes ...string) (address, error) {
	a := address{scheme: schemes[0]}
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'") {
		return a, errors.New("starts with a quotation mark; remove the quotes")
	}
	if m := schemePrefix.FindStringSubmatch(text); m != nil {
		a.scheme = strings.ToLower(m[1])
		text = text[len(m[0]):]
	}
	if !slices.Contains(schemes, a.scheme) {
		return a, fmt.Errorf("must start with %s://", strings.Join(schemes, ":// or "))
	}
	if at := strings.LastIndex(text, "@"); at >= 0 {
		name, password, ok := strings.Cut(text[:at], ":")
		a.user = url.User(unescape(name))
		if ok {
			a.user = url.UserPassword(unescape(name), unescape(password))
		}
		text = text[at+1:]
	}
	text = strings.TrimSuffix(text, "/")
	if strings.ContainsAny(text, "/?#(") {
		return a, errPath
	}
	for _, item := range splitList(text) {
		host, err := parseHost(item, port)
		if err != nil {
			return a, err
		}
		if strings.HasPrefix(host, ":") || strings.HasSuffix(host, ":0") {
			return a, errors.New("needs a host, and a port other than 0")
		}
		a.hosts = append(a.hosts, host)
	}
	if len(a.hosts) == 0 {
		return a, errors.New("names no host")
	}
	return a, nil
}

var errPath = errors.New("must end with host:port, without a path or options")

// unescape decodes the percent-encoding of printable text, and takes other text
// as it is: in a password such as 100%debt, nobody means the byte 0xDE.
func unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil && printable(decoded) {
		return decoded
	}
	return text
}

func isIP(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

// parseHost returns host:port. The host may be empty and the port 0.
func parseHost(text, defaultPort string) (string, error) {
	if !strings.Contains(text, ":") || strings.HasSuffix(text, "]") {
		text += ":" + defaultPort
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		return "", errors.New("must have the form host:port, with commas between several and an IPv6 address in brackets: [::1]:" + defaultPort)
	}
	switch {
	case isIP(unescape(host)):
		host = unescape(host) // the % before a zone is %25 in a URL
	case host != "" && !hostName.MatchString(host):
		return "", errors.New("has a host that is neither a DNS name nor an IP address")
	default:
		host = strings.ToLower(host)
	}
	n, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return "", errors.New("has a port that is not a number up to 65535")
	}
	return net.JoinHostPort(host, strconv.FormatUint(n, 10)), nil
}

func (s *Source) setURL(text string) error {
	const form = "write it as mysql://user:password@host:3306"
	if nextURL.MatchString(text) {
		return errors.New("holds several URLs; list the hosts in one: mysql://user:password@a:3306,b:3306")
	}
	a, err := parseAddress(text, "3306", "mysql", "mariadb")
	switch {
	case errors.Is(err, errPath):
		return fmt.Errorf("%w; %s, choose databases with tables.include, and TLS with source.tls", err, form)
	case err == nil && a.user.Username() == "", err != nil && !strings.Contains(text, "@"):
		return errors.New("needs a user and a host; " + form)
	case err != nil:
		return err
	}
	password, _ := a.user.Password()
	s.Hosts = a.hosts
	s.User = a.user.Username()
	s.Password = Secret(password)
	return nil
}

// parseNATSURL rewrites the servers' URLs in the strict form that nats.go needs.
func parseNATSURL(text string) (Secret, error) {
	var servers []string
	for item := range strings.SplitSeq(nextURL.ReplaceAllString(text, "\x00$1"), "\x00") {
		if at := strings.LastIndex(item, "@"); at >= 0 && strings.Contains(item[:at], ",") {
			return "", errors.New("has a comma before an @; start each server with nats://, and write a comma in a password as %2C")
		}
		a, err := parseAddress(item, "4222", "nats", "tls")
		if err != nil {
			return "", err
		}
		for _, host := range a.hosts {
			u := url.URL{Scheme: a.scheme, User: a.user, Host: host}
			servers = append(servers, strings.ReplaceAll(u.String(), ",", "%2C"))
		}
	}
	return Secret(strings.Join(servers, ",")), nil
}

func (d *draft) setNATSURL(text string) (err error) {
	d.NATS.URL, err = parseNATSURL(text)
	d.natsTLS.byURL = strings.Contains(","+string(d.NATS.URL), ",tls://")
	return err
}

func (d *draft) setEndpoints(text string) error {
	usual := d.etcdTLS.scheme()
	var scheme string
	for _, item := range splitList(text) {
		if !schemePrefix.MatchString(item) && !strings.ContainsAny(item[:1], `"'`) {
			item = usual + "://" + item
		}
		a, err := parseAddress(item, "2379", "http", "https")
		switch {
		case err != nil:
			return err
		case a.user != nil:
			return errors.New("cannot hold a user or password; use etcd.user and etcd.password")
		case a.scheme == "http" && usual == "https":
			return errors.New("has http:// although etcd.tls is on; write https://, or no scheme")
		}
		// The client would use the first endpoint's scheme for all of them.
		scheme = cmp.Or(scheme, a.scheme)
		if scheme != a.scheme {
			return errors.New("mixes https:// with plain endpoints; use one kind")
		}
		d.Etcd.Endpoints = append(d.Etcd.Endpoints, a.scheme+"://"+a.hosts[0])
	}
	if len(d.Etcd.Endpoints) == 0 {
		return errors.New("names no host")
	}
	d.etcdTLS.byURL = scheme == "https"
	return nil
}

var errPlainAdmin = errors.New("has http:// although admin.tls is on; use https://")

func (d *draft) setListen(text string) (err error) {
	if bareNumber.MatchString(text) {
		text = "127.0.0.1:" + text
	}
	text, plain := strings.CutPrefix(text, "http://")
	if plain && d.adminTLS.scheme() == "https" {
		return errPlainAdmin
	}
	text, d.adminTLS.byURL = strings.CutPrefix(text, "https://")
	d.Admin.Listen, err = parseHost(strings.TrimSuffix(text, "/"), "8470")
	return err
}

func (d *draft) setAdvertise(text string) (err error) {
	d.Admin.Advertise, err = parseAdminURL(text, d.adminTLS.scheme())
	return err
}

// Scheme returns http or https.
func (a Admin) Scheme() string {
	if a.TLS != nil {
		return "https"
	}
	return "http"
}

// ParseURL checks the URL of an admin API and returns it without a final
// slash. A bare host stands for port 8470; a path is kept, for proxies.
// Its error continues a sentence that starts with the name of the value.
func (a Admin) ParseURL(text string) (string, error) { return parseAdminURL(text, a.Scheme()) }

func parseAdminURL(text, scheme string) (string, error) {
	wrong := errors.New("must be a URL such as http://host:8470, without a user or options")
	text = strings.TrimSpace(text)
	if !schemePrefix.MatchString(text) {
		host, err := parseHost(strings.TrimSuffix(text, "/"), "8470")
		if err != nil {
			return "", wrong
		}
		text = scheme + "://" + host
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(text, "?#") {
		return "", wrong
	}
	if u.Scheme == "http" && scheme == "https" {
		return "", errPlainAdmin
	}
	return strings.TrimRight(u.String(), "/"), nil
}
