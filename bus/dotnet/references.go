package dotnet

import (
	"bytes"
	"fmt"

	"github.com/warren/warren/bus"
)

// The members that Newtonsoft.Json reads as instructions, in objects and dictionaries alike.
const (
	markID     = "$id"
	markRef    = "$ref"
	markType   = "$type"
	markValues = "$values"
	markValue  = "$value" // wraps a scalar as $values wraps an array
)

func isMark(name []byte) bool {
	switch string(name) {
	case markID, markRef, markType, markValues, markValue:
		return true
	}
	return false
}

// instance is an object that has an $id.
type instance struct {
	start, end int
	// holds lists the references in it and the instances directly in it, which list their own.
	holds []link
	// growth is how many bytes expanding its references adds. It is known once the state is measured.
	growth int64
	state  measuring
}

type measuring uint8

const (
	unmeasured measuring = iota
	beingMeasured
	measured
)

// link is a nested instance, or else the id that a $ref names.
type link struct {
	nested *instance
	ref    []byte
}

// references finds a body's instances, and works out the size of its expansion without making it.
type references struct {
	scanner
	byID    map[string]*instance
	unowned []link // what no finished instance holds
	room    int64
}

// findInstances refuses a body with a dangling $ref, a cycle, or an expansion of more than limit bytes.
func findInstances(body []byte, limit int) (map[string]*instance, error) {
	r := references{scanner: scan(body), byID: map[string]*instance{}, room: int64(limit - len(body))}
	r.index()
	if r.finish() == nil && r.growth(r.unowned) > r.room {
		r.fail(fmt.Errorf("%w: with each $ref expanded the body would be over the limit of %d bytes: "+
			"raise Config.MaxBodySize if the message is sound", bus.ErrTooLarge, limit))
	}
	return r.byID, r.err
}

func (r *references) index() {
	switch r.peek() {
	case '{':
		r.indexObject()
	case '[':
		r.items(r.index)
	default:
		r.skip()
	}
}

func (r *references) indexObject() {
	start, first := r.at()+bytes.IndexByte(r.tokens.UnreadBuffer(), '{'), len(r.unowned)
	var id []byte
	r.members(func(_, name []byte) {
		switch {
		case r.peek() == '"' && string(name) == markID:
			id = unquote(r.skip())
		case r.peek() == '"' && string(name) == markRef:
			r.unowned = append(r.unowned, link{ref: unquote(r.skip())})
		default:
			r.index()
		}
	})
	if id == nil {
		return
	}
	if r.byID[string(id)] != nil {
		r.fail(fmt.Errorf("two objects have $id %.40q", id))
	}
	found := &instance{start: start, end: r.at(), holds: append([]link(nil), r.unowned[first:]...)}
	r.byID[string(id)] = found
	r.unowned = append(r.unowned[:first], link{nested: found})
}

// growth stops counting once it is past the room, so the sum cannot overflow.
func (r *references) growth(links []link) (total int64) {
	if r.depth++; r.depth > maxDepth {
		r.fail(errTooDeep)
	}
	for _, l := range links {
		if r.err != nil || total > r.room {
			break
		}
		target := l.nested
		if target == nil {
			if target = r.byID[string(l.ref)]; target == nil {
				r.fail(fmt.Errorf("$ref %.40q names no $id in the body", l.ref))
				break
			}
			total += int64(target.end - target.start)
		}
		switch target.state {
		case unmeasured:
			target.state = beingMeasured
			target.growth = r.growth(target.holds)
			target.state = measured
		case beingMeasured:
			r.fail(fmt.Errorf("$ref cycle: the object at byte %d contains itself", target.start))
		case measured:
		}
		total += target.growth
	}
	r.depth--
	return total
}
