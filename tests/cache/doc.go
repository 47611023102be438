// Package cache tests WithCache, and rueidis's client-side cache on top of it, through the public API.
package cache
