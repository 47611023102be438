//go:build goexperiment.jsonv2 && !go1.27

package codec

import json "encoding/json/v2"

// errSkipHook is what a hook returns to leave a value to the JSON module. In this build the module is an alias of
// Go 1.26's experiment, which has an error of its own for that.
var errSkipHook = json.SkipFunc
