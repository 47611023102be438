// Package plans compares all that each kind of call sends to a backend with golden text in testdata.
package plans
