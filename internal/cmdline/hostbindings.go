package cmdline

import (
	"github.com/muster/muster/internal/mapping"
	"github.com/muster/muster/internal/spec"
)

// hostBindings are the values of binding= in host files, which is -bind-to for one host.
type hostBindings struct {
	request *mapping.Request
	common  *spec.Placement
	byValue map[string]*spec.Placement // A file may give the same value on every line.
}

// read checks a value. The placement that it returns is filled in only by settle.
func (b hostBindings) read(value string) (*spec.Placement, error) {
	if b.byValue[value] == nil {
		if _, err := b.placementWith(value); err != nil {
			return nil, err
		}
		b.byValue[value] = new(spec.Placement)
	}
	return b.byValue[value], nil
}

func (b hostBindings) placementWith(value string) (spec.Placement, error) {
	alone := *b.request
	if err := alone.BindTo(value); err != nil {
		return spec.Placement{}, err
	}
	return alone.Placement(*b.common)
}

// settle is for when the job's own placement is complete.
func (b hostBindings) settle() (err error) {
	for value, placement := range b.byValue {
		*placement, err = b.placementWith(value)
		if err != nil {
			return err
		}
	}
	return nil
}
