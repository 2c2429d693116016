package link

import "reflect"

// Types is the set of message types that a link carries. The package that owns a protocol makes it. It never changes,
// so any number of links may share it.
type Types struct {
	byName map[string]reflect.Type
}

// NewTypes returns the set of the examples' types, and [Ping]. They are structs, and travel under their bare names, so it
// panics if two have the same name.
func NewTypes(examples ...any) Types {
	t := Types{byName: map[string]reflect.Type{"Ping": reflect.TypeFor[Ping]()}}
	for _, example := range examples {
		kind := reflect.TypeOf(example)
		if other := t.byName[kind.Name()]; other != nil && other != kind {
			panic("a link cannot tell " + kind.String() + " from " + other.String())
		}
		t.byName[kind.Name()] = kind
	}
	return t
}

func (t Types) has(message any) bool {
	kind := reflect.TypeOf(message)
	return t.byName[kind.Name()] == kind
}
