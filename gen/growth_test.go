package gen_test

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/dnngen/dnngen/gen"
)

// repeat joins n copies of a pattern, in which @ counts from 1 and # from 0.
func repeat(n int, pattern string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(strings.NewReplacer("@", fmt.Sprint(i+1), "#", fmt.Sprint(i)).Replace(pattern))
	}
	return text.String()
}

// rowSpec returns a spec from src to dst, with more TOML at its end.
func rowSpec(compute, more string) string {
	return "version = 1\nname = 'grown'\ncompute = '''\n" + compute + "'''\nargs.src.shape = 'M, N'\nargs.dst = { role = 'out', shape = 'M, N' }\n" + more
}

const copies = "dst[m, n] = src[m, n]"

// growths lists the ways in which a spec can grow, each with the size of a large
// ordinary spec.
var growths = []struct {
	name  string
	usual int
	spec  func(n int) string
}{
	{"terms", 15, func(n int) string { return rowSpec(copies+repeat(n, " + exp(src[m, n] * @)"), "") }},
	{"statements", 8, func(n int) string {
		return rowSpec("t0[m, n] = src[m, n]\n"+repeat(n, "t@[m, n] = tanh(t#[m, n]) + @\n")+fmt.Sprintf("dst[m, n] = t%d[m, n]", n), "")
	}},
	{"reducers", 4, func(n int) string {
		return rowSpec("t0[m] = 0\n"+repeat(n, "t@[m] = sum(n: src[m, n] * @ - t#[m])\n")+fmt.Sprintf("dst[m, n] = t%d[m]", n), "")
	}},
	{"reads", 6, func(n int) string { return rowSpec(copies+repeat(n, " + src[m, (n + @) % N]"), "") }},
	{"functions", 10, func(n int) string { return rowSpec(copies, repeat(n, "functions.f@.compute = 'x + @'\n")) }},
	{"variants", 10, func(n int) string {
		return rowSpec(repeat(n, copies+" + @ when alg == v@\n"), "attrs.alg = { type = 'enum', values = ["+repeat(n, "'v@', ")+"] }")
	}},
	{"rules", 10, func(n int) string { return rowSpec(copies, repeat(n, "require.'rule @' = 'N > -@'\n")) }},
	{"examples", 5, func(n int) string { return rowSpec(copies, repeat(n, "examples.e@ = { src = [[@]], dst = [[@]] }\n")) }},
	{"data", 200, func(n int) string {
		row := "[[" + repeat(n, "@, ") + "]]"
		return rowSpec(copies, "examples.big = { src = "+row+", dst = "+row+" }")
	}},
	{"doc", 200, func(n int) string { return rowSpec(copies, "doc = '"+repeat(n, "word @ ")+"'") }},
}

// generation returns a function that generates a spec's package and page.
func generation(t testing.TB, spec string) func() {
	path := filepath.Join(t.TempDir(), "spec.toml")
	write(t, path, spec)
	return func() {
		out := t.TempDir()
		if err := gen.Generate(gen.Options{Out: out, Docs: out}, path); err != nil {
			t.Fatalf("%.500s", err)
		}
	}
}

// allocated returns the bytes that work allocates. Unlike its time, that hardly
// depends on the machine's load.
func allocated(work func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

// Past the cost of the least spec, ten times the size may cost twenty times as much.
// Quadratic growth would cost a hundred times.
func TestGrowthIsAboutLinear(t *testing.T) {
	generation(t, plain)() // reads the standard functions
	for _, g := range growths {
		cost := func(n int) float64 { return allocated(generation(t, g.spec(n))) }
		least, usual, tenfold := cost(1), cost(1+g.usual), cost(1+10*g.usual)
		const noise = 100 << 10
		t.Logf("%-10s %.1f, %.1f and %.1f MB", g.name, least/1e6, usual/1e6, tenfold/1e6)
		if tenfold-least > 20*(usual-least+noise) {
			t.Errorf("%s: ten times the size allocates %.0f times as much", g.name, (tenfold-least)/(usual-least))
		}
	}
}

func BenchmarkGrowth(b *testing.B) {
	for _, g := range growths {
		for _, factor := range []int{1, 10} {
			b.Run(fmt.Sprintf("%s/%dx", g.name, factor), func(b *testing.B) {
				generate := generation(b, g.spec(factor*g.usual))
				b.ReportAllocs()
				for b.Loop() {
					generate()
				}
			})
		}
	}
}

// Whatever is over a limit is refused in a few lines, and before anything grows with it.
func TestLimits(t *testing.T) {
	for _, c := range []struct{ name, spec, want string }{
		{"file size", strings.Repeat("#\n", 8<<20), "limit of 1 MiB"},
		{"arrays", "a = " + strings.Repeat("[", 500000), "limit of 32"},
		{"formula size", rowSpec(copies+strings.Repeat(" + 1", 200000), ""), "the limit is 65536"},
		{"brackets", rowSpec("dst[m, n] = "+strings.Repeat("(", 60000), ""), "200"},
		{"signs", rowSpec("dst[m, n] = "+strings.Repeat("-", 60000)+"1", ""), "200"},
		{"chain", rowSpec(copies+strings.Repeat("+1", 30000), ""), "200"},
		{"statements", rowSpec(repeat(3000, "t@[m] = 1\n")+copies, ""), "256"},
		{"doubling macros", rowSpec("x0 = src[m, n]\n"+repeat(100, "x@ = x# * x#\n")+"dst[m, n] = x100", ""), "20000"},
		{"doubling functions", rowSpec("dst[m, n] = f100(src[m, n])", "functions.f0.compute = 'x'\n"+repeat(100, "functions.f@.compute = 'f#(x + 1) * f#(x - 1)'\n")), "20000"},
		{"functions", rowSpec(copies, repeat(3000, "functions.f@.compute = 'x'\n")), "1000"},
		{"arguments", rowSpec(copies, repeat(3000, "args.a@.shape = 'N'\n")), "32"},
		{"attributes", rowSpec(copies, repeat(3000, "attrs.a@.type = 'int'\n")), "32"},
		{"sizes", rowSpec(copies, repeat(3000, "sizes.S@ = 1\n")), "64"},
		{"rules", rowSpec(copies, repeat(3000, "require.r@ = 'N > 0'\n")), "1000"},
		{"arguments in examples", rowSpec(copies, repeat(3000, "args.a@.shape = 'N'\nexamples.e@.b@ = 1\n")), "32"},
		{"variants", rowSpec(copies+repeat(30, " + if(b@, src[m, n], 0)"), repeat(30, "attrs.b@.type = 'bool'\n")), "1024"},
		{"post-ops", rowSpec(copies, "functions.g0.compute = 'exp(x)'\n"+repeat(8, "functions.g@.compute = 'g#(x + 1) * g#(x - 2)'\n")+repeat(60, "functions.f@.compute = 'g8(x + @)'\n")), "50000"},
		{"long names", rowSpec(copies, "examples.e."+strings.Repeat("a", 1e5)+" = 1\nargs."+strings.Repeat("b", 1e5)+".shape = 'N'"), "unknown argument"},
		{"mistakes", rowSpec(copies, "post_ops = ["+strings.Repeat("1, ", 20000)+"]"), "too many mistakes"},
	} {
		path := filepath.Join(t.TempDir(), "spec.toml")
		write(t, path, c.spec)
		var err error
		bytes := allocated(func() { err = gen.Check(path) })
		t.Logf("%-18s %.1f MB", c.name, bytes/1e6)
		if err == nil || !strings.Contains(err.Error(), c.want) || len(err.Error()) > 64<<10 || bytes > 256e6 {
			t.Errorf("%s: allocated %.0f MB and got %d bytes, want %q in: %.500v", c.name, bytes/1e6, len(fmt.Sprint(err)), c.want, err)
		}
	}
}
