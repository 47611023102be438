package main

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"unicode/utf8"
)

const saltBytes = 16

// PasswordHash is a salted PBKDF2 hash. It records its own cost, so that it still works after the desk's is raised.
type PasswordHash struct {
	Salt       []byte `json:"salt"`
	Iterations int    `json:"iterations"`
	Key        []byte `json:"key"`
}

// hashPassword hashes a new password with a fresh salt, and refuses a short one.
func hashPassword(password string, iterations int) (PasswordHash, error) {
	if utf8.RuneCountInString(password) < 8 {
		return PasswordHash{}, inputError("password must have at least 8 characters")
	}
	salt := make([]byte, saltBytes)
	rand.Read(salt)
	key, err := pbkdf2.Key(sha256.New, password, salt, iterations, sha256.Size)
	return PasswordHash{Salt: salt, Iterations: iterations, Key: key}, err
}

// matches reports whether h was made from password. A hash with no key matches nothing.
func (h PasswordHash) matches(password string) bool {
	key, err := pbkdf2.Key(sha256.New, password, h.Salt, h.Iterations, sha256.Size)
	return err == nil && subtle.ConstantTimeCompare(key, h.Key) == 1
}
