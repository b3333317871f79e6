package scan

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/sha512"
	"hash"

	"github.com/binlogd/binlogd/internal/config"
)

// seal encrypts keys whose values are hidden, since a successor must read the
// cursor and nobody else may. The nonce is a keyed hash of the key, so equal
// keys stay equal. A nil seal changes nothing.
type seal struct {
	aead cipher.AEAD
	mac  hash.Hash
	buf  []byte
}

func newSeal(key config.HashKey) *seal {
	if key == nil {
		return nil
	}
	// This uses SHA-512, because a hashed column whose value is this label would publish the label's HMAC-SHA-256.
	derive := hmac.New(sha512.New, key)
	_, _ = derive.Write([]byte("snapshot cursor"))
	keys := derive.Sum(nil)
	block, _ := aes.NewCipher(keys[:32]) // these two fail only for a wrong size
	aead, _ := cipher.NewGCM(block)
	return &seal{aead: aead, mac: hmac.New(sha256.New, keys[32:])}
}

// encrypt returns bytes that are valid until the next call. It pads the key, to hide its exact length.
func (s *seal) encrypt(plain []byte) []byte {
	if s == nil {
		return plain
	}
	plain = append(plain, make([]byte, aes.BlockSize-len(plain)%aes.BlockSize)...)
	s.mac.Reset()
	_, _ = s.mac.Write(plain)
	nonce := s.mac.Sum(s.buf[:0])[:s.aead.NonceSize()]
	s.buf = s.aead.Seal(nonce, nonce, plain, nil)
	return s.buf
}

func (s *seal) decrypt(sealed []byte) ([]byte, error) {
	if s == nil {
		return sealed, nil
	}
	n := s.aead.NonceSize()
	if len(sealed) < n {
		return nil, errToken
	}
	return s.aead.Open(nil, sealed[:n], sealed[n:], nil)
}
