package downstream

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dnngen/dnngen/gen"
)

func TestInterruptedTryLeavesNothing(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Setenv("TMP", temp)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	go func() {
		// The go command makes this folder when the build starts.
		for ctx.Err() == nil {
			if building, _ := filepath.Glob(filepath.Join(temp, "*", "go-build*", "b*")); building != nil {
				interrupt()
			}
			time.Sleep(time.Millisecond)
		}
	}()
	var out strings.Builder
	code := gen.Main(ctx, []string{"try", checkout + "/examples/swiglu/swiglu.toml"}, &out, &out)
	if code != 1 || !strings.Contains(out.String(), "interrupted") {
		t.Errorf("exit code %d, and output:\n%s", code, &out)
	}
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("left behind %v, %v", left, err)
	}
}
