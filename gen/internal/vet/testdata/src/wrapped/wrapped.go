package wrapped // want package:"completes op.Args, op.Config"

import (
	"op"
	"pair"
	"wrapper"
)

func run(x *int) {
	wrapper.Do(op.Config{Dst: 1}, op.Args{Src0: x})
	wrapper.Do(op.Config{}, op.Args{Dst: x})      // want `op.Args lacks the required argument Src0$`
	pair.DoWith(pair.Config{}, pair.Args{Src: x}) // want `pair.Args lacks the required argument Second$`
}
