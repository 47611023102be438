//go:build !goexperiment.jsonv2 || go1.27

package codec

import "errors"

// errSkipHook is what a hook returns to leave a value to the JSON module.
var errSkipHook = errors.ErrUnsupported
