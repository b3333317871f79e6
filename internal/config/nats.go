package config

import "strings"

// Hosts returns the servers' addresses without credentials, for messages.
func (n NATS) Hosts() string {
	var hosts []string
	for server := range strings.SplitSeq(string(n.URL), ",") {
		if _, rest, ok := strings.Cut(server, "://"); ok {
			server = rest
		}
		hosts = append(hosts, server[strings.LastIndex(server, "@")+1:])
	}
	return strings.Join(hosts, ",")
}
