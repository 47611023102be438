// Package service tests what a web service needs: huge lists, one-item access, ETags, commits and deletion.
package service
