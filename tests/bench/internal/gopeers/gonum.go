package gopeers

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"
)

// Gonum prepares p for gonum's Sgemm, or for its Sgemv if there is one row.
func Gonum(p Product) Peer {
	var impl gonum.Implementation
	transB, rows, cols := blas.NoTrans, p.K, p.N
	transVector := blas.Trans
	if p.Transposed {
		transB, transVector, rows, cols = blas.Trans, blas.NoTrans, p.N, p.K
	}
	run := func() error {
		for i := range p.Batch {
			a, b, dst := p.A[i*p.M*p.K:], p.B[i*p.K*p.N:], p.Dst[i*p.M*p.N:]
			if p.M == 1 {
				impl.Sgemv(transVector, rows, cols, 1, b, cols, a, 1, 0, dst, 1)
			} else {
				impl.Sgemm(blas.NoTrans, transB, p.M, p.N, p.K, 1, a, p.K, b, cols, 0, dst, p.N)
			}
		}
		return nil
	}
	return Peer{Name: "gonum " + version("gonum.org/v1/gonum"), Run: run, Store: run}
}
