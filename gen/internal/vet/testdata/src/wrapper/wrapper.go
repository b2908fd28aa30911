package wrapper // want package:"completes op.Args, op.Config"

import "op"

func Do(cfg op.Config, args op.Args) { op.DoWith(cfg, args) }
