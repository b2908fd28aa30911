// Package embedded holds files that only a package outside internal can embed, so that
// that package need export nothing.
package embedded

import "embed"

// Templates is set by importing package templates.
var Templates embed.FS
