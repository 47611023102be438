// Package tenant tests indexes on several fields, and queries with Where, through the public API.
package tenant
