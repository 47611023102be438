// Package release runs the first release beside the working tree, on the same objects, as in a rolling deploy.
//
// It builds the program in ./peer and the automap command twice: from the release's commit, and from the working
// tree. That is slow, so the tests run only in a long run:
//
//	AUTOMAP_TEST_LONG=1 go test -count=1 -v ./tests/release
//
// Where git or that commit is missing, as in a shallow clone, they are skipped, and -v shows why. The test cache does
// not see the sources that are built, hence -count=1.
package release
