// Package dial opens connections to etcd and NATS that notice a dead server
// quickly and recover quickly.
//
// Its errors name the setting that would mend them, and never quote a credential.
package dial
