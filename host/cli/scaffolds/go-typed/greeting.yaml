# The schema of the variable. typed.SpecSchema reads one from a CRD that controller-gen wrote.
type: string
default: Welcome
